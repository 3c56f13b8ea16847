"""The training stages, each cached in a directory that its configuration and inputs name."""

import hashlib
import json
from functools import cached_property
from pathlib import Path

import onnx
import pandas as pd
import torch
from torch import nn

from recipes.config import RecipeConfig, TrainingConfig, compute_cache_key
from recipes.data.pack import PackedDataset
from recipes.onnx_export import export_pose_network, export_proposal_network
from recipes.training import networks
from recipes.training.detector import train_proposal_network
from recipes.training.device import DEVICE
from recipes.training.head_crops import CropSampler
from recipes.training.image_store import ImageStore
from recipes.training.loop import save_atomically
from recipes.training.onnx_import import load_onnx_weights
from recipes.training.pose import ALL_HEADS, FACES, PROPOSALS, BatchSource, train_crop_network
from recipes.training.pseudo_labels import refine_labels
from recipes.training.scene_tiles import TileSource

# For each stage: the settings that it reads, and the stage whose result it needs.
STAGES: dict[str, tuple[tuple[str, ...], str | None]] = {
    "initial_detector": (("initial_detector",), None),
    "mining": (("mining",), "initial_detector"),
    "teacher": (("teacher", "backbone"), "mining"),
    "labels": ((), "teacher"),
    "detector": (("detector",), "labels"),
    "verifier": (("verifier",), "labels"),
    "head": (("head",), "labels"),
    "face": (("face",), "labels"),
    "cwgdd": (("cwgdd",), "labels"),
    "lbif": (("lbif",), "labels"),
}

# YuNet's boxes in photos without people are mostly animals, but the confident ones may be people.
_MAX_ANIMAL_SCORE = 0.75
# The activation ranges of an INT8 graph are averaged over this many batches.
_RANGE_BATCH_COUNT = 8


class Recipe:
    """Runs stages on demand, and reuses each one whose settings and inputs are unchanged."""

    def __init__(self, config: RecipeConfig, dataset_path: Path, work_directory: Path) -> None:
        self.config = config
        self.dataset = PackedDataset.load(dataset_path)
        self._work_directory = work_directory
        with dataset_path.open("rb") as file:
            self._dataset_digest = hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def store(self) -> ImageStore:
        return ImageStore(self.dataset)

    def prepare_directory(self, stage: str) -> Path:
        """Create the stage's cache directory, and save its configuration there."""
        names, parent = STAGES[stage]
        inputs = self.prepare_directory(parent).name if parent else self._dataset_digest
        settings = self.config.select(*names) | {"inputs": inputs}
        directory = self._work_directory / f"{stage}-{compute_cache_key(settings)}"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "config.json").write_text(json.dumps(settings, indent=2))
        return directory

    def get_original_boxes(self) -> pd.DataFrame:
        """Return the dataset's own labels, with the animals as negatives."""
        boxes = self.dataset.boxes
        is_animal = (boxes.kind == "no_person") & (boxes.score < _MAX_ANIMAL_SCORE)
        return self._join_images(boxes.assign(kind=boxes.kind.mask(is_animal, "negative")))

    def build_boxes(self, stage: str) -> pd.DataFrame:
        """Return the box table after the `mining` or the `labels` stage."""
        if stage == "labels" and not self.config.teacher.step_count:
            return self.build_boxes("mining")
        path = self.prepare_directory(stage) / "boxes.csv.gz"
        if not path.exists():
            if stage == "mining":
                boxes = pd.concat([self.get_original_boxes(), self._mine_negatives(path.parent)])
            else:
                teacher = self.build_network("teacher")
                assert isinstance(teacher, networks.TeacherNetwork)
                boxes = refine_labels(teacher, self.store, self.build_boxes("mining"))
            partial_path = path.with_name("partial.csv.gz")
            boxes[self.dataset.boxes.columns].to_csv(partial_path, index=False, float_format="%.2f")
            partial_path.replace(path)
        return self._join_images(pd.read_csv(path, dtype={"pose_from": str}))

    def build_network(self, stage: str) -> nn.Module:
        """Return the stage's trained network, in evaluation mode."""
        directory = self.prepare_directory(stage)
        path = directory / "weights.pt"
        network = self._create_network(stage)
        if path.exists():
            network.load_state_dict(torch.load(path, DEVICE))
            return network.eval()
        config: TrainingConfig = getattr(self.config, stage)
        if config.initial_weights.endswith(".onnx"):
            load_onnx_weights(network, Path(config.initial_weights), self._draw_inputs(network))
        elif config.initial_weights:
            network.load_state_dict(torch.load(config.initial_weights, DEVICE))
        elif stage == "detector":
            network.load_state_dict(self.build_network("initial_detector").state_dict())
        if config.step_count:
            self._train(stage, network, config, directory)
        save_atomically(network.state_dict(), path)
        return network.eval()

    def export_network(self, stage: str, path: Path) -> None:
        """Write the stage's trained network as an INT8 graph."""
        network = self.build_network(stage)
        torch.manual_seed(self.config.seed)
        batches = self._draw_inputs(network).chunk(_RANGE_BATCH_COUNT)
        if isinstance(network, networks.ProposalNetwork):
            onnx.save(export_proposal_network(network, batches), path)
        else:
            assert isinstance(network, networks.PoseNetwork)
            onnx.save(export_pose_network(network, batches), path)

    def _mine_negatives(self, directory: Path) -> pd.DataFrame:
        # The other stages need only `layout` of the library, so they run where it is not installed.
        from recipes.mining import mine_negatives

        graph = directory / "detector.onnx"
        self.export_network("initial_detector", graph)
        return mine_negatives(graph, self.dataset, self.config.mining, self.config.seed)

    def _create_network(self, stage: str) -> nn.Module:
        torch.manual_seed(self.config.seed)
        if stage == "teacher":
            return networks.TeacherNetwork(self.config.backbone).to(DEVICE)
        factories = {
            "initial_detector": networks.ProposalNetwork,
            "detector": networks.ProposalNetwork,
            "verifier": networks.create_verifier_network,
            "head": networks.create_head_network,
            "face": networks.create_face_network,
        }
        return factories[stage]().to(DEVICE).to(memory_format=torch.channels_last)

    def _draw_inputs(self, network: nn.Module) -> torch.Tensor:
        boxes = self.get_original_boxes()
        if isinstance(network, networks.CropNetwork):
            sampler = CropSampler(self.store, network.crop_size, network.crop_scale)
            return BatchSource(sampler, boxes, negative_fraction=0.1).draw(512)[0].crops
        source = TileSource(self.store, self.dataset.images, boxes, "train", 0.6, 0)
        return source.draw(64, is_compiled=False).tiles

    def _train(self, stage: str, network: nn.Module, config: TrainingConfig, path: Path) -> None:
        _, parent = STAGES[stage]
        boxes = self.build_boxes(parent) if parent else self.get_original_boxes()
        torch.manual_seed(self.config.seed)
        if isinstance(network, networks.ProposalNetwork):
            train_proposal_network(network, self.store, self.dataset.images, boxes, config, path)
        else:
            assert isinstance(network, networks.CropNetwork)
            domain = {"face": FACES, "verifier": PROPOSALS}.get(stage, ALL_HEADS)
            train_crop_network(network, self.store, boxes, domain, config, path)

    def _join_images(self, boxes: pd.DataFrame) -> pd.DataFrame:
        images = self.dataset.images[["dataset", "name", "split"]]
        return boxes.join(images, on="image").reset_index(drop=True)
