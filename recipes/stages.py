"""The recipe's stages: mine negatives, train a network, and export the files that are shipped."""

import json
import logging
import math
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import onnx
import pandas as pd
import torch
from filelock import FileLock
from torch import Tensor, nn

from headwise.models.fitted import FittedModel
from headwise.models.sessions import WEIGHTS
from recipes import calibration
from recipes.config import NETWORK_FILES, RecipeConfig, compute_cache_key
from recipes.data.pack import PackedDataset, read_table
from recipes.mining import mine_negatives
from recipes.onnx_export import export_pose_network, export_proposal_network
from recipes.training import networks, pose
from recipes.training.descriptor_models import train_descriptor_model
from recipes.training.detector import train_proposal_network
from recipes.training.device import DEVICE
from recipes.training.head_crops import CropSampler
from recipes.training.image_store import ImageStore
from recipes.training.loop import Trainer
from recipes.training.onnx_import import load_onnx_weights
from recipes.training.scene_tiles import TileSource

_FACTORIES = {
    "detector": networks.ProposalNetwork,
    "verifier": networks.create_verifier_network,
    "head": networks.create_head_network,
    "face": networks.create_face_network,
}
_DOMAINS = {"verifier": pose.PROPOSALS, "head": pose.ALL_HEADS, "face": pose.FACES}
_MINING_NETWORKS = "detector", "verifier"
# YuNet's boxes in photos without people are mostly animals, but the confident ones may be people.
_MAX_ANIMAL_SCORE = 0.75
# The activation ranges of an INT8 graph are averaged over this many batches.
_RANGE_BATCH_COUNT = 8

logger = logging.getLogger(__name__)


class Recipe:
    """Trains on the dataset in `dataset_directory`.

    Each network's latest weights are a file in `snapshot_directory`. One that has no snapshot
    starts from its shipped graph. `work_directory` is a cache, which may be deleted.
    """

    def __init__(
        self,
        config: RecipeConfig,
        dataset_directory: Path,
        snapshot_directory: Path,
        work_directory: Path,
    ) -> None:
        self.config = config
        self.dataset = PackedDataset(dataset_directory)
        self._store = ImageStore(self.dataset)
        self._snapshot_directory, self._work_directory = snapshot_directory, work_directory

    def train_network(self, name: str) -> None:
        """Run the rest of a network's schedule, mining negatives before each of its rounds."""
        config, directory = getattr(self.config, name), self._prepare_directory(name)
        trainer = Trainer(self._load_network(name), config, directory, self._get_snapshot(name))
        round_length = math.ceil(config.step_count / config.round_count)
        while trainer.step < config.step_count:
            round_index = trainer.step // round_length
            boxes = self._get_boxes(self._mine(directory / f"round-{round_index}"))
            end_step = min((round_index + 1) * round_length, config.step_count)
            logger.info("%s: steps %d to %d of %d", name, trainer.step, end_step, config.step_count)
            # Otherwise a resumed run would draw its first batches again.
            torch.manual_seed(self.config.seed + trainer.step)
            if name == "detector":
                train_proposal_network(trainer, self._store, self.dataset.images, boxes, end_step)
            else:
                pose.train_crop_network(trainer, self._store, boxes, _DOMAINS[name], end_step)

    def train_descriptor(self, name: str) -> FittedModel:
        """Train the perceptron on the descriptor `name`."""
        torch.manual_seed(self.config.seed)
        config, directory = getattr(self.config, name), self._prepare_directory(name)
        return train_descriptor_model(name, self._store, self._get_boxes(), config, directory)

    def export_bundle(self, names: Iterable[str], directory: Path) -> None:
        """Write the networks `names`, the other shipped ones, and the score fitted to them all."""
        directory.mkdir(parents=True, exist_ok=True)
        for file_name in NETWORK_FILES.values():
            (directory / file_name).write_bytes((WEIGHTS / file_name).read_bytes())
        for name in names:
            self.export_network(name, directory)
        samples = list(calibration.collect_samples(self.dataset, directory))
        weights = calibration.fit_score_weights(samples)
        (directory / "calibration.json").write_text(json.dumps(weights, indent=2) + "\n")

    def export_network(self, name: str, directory: Path) -> None:
        """Write a network's latest weights as an INT8 graph in `directory`."""
        path = directory / NETWORK_FILES[name]
        if not self._get_snapshot(name).exists():
            shutil.copyfile(WEIGHTS / path.name, path)
            return
        network = self._load_network(name)
        batches = self._draw_inputs(network).chunk(_RANGE_BATCH_COUNT)
        if isinstance(network, networks.ProposalNetwork):
            onnx.save(export_proposal_network(network, batches), path)
        else:
            assert isinstance(network, networks.PoseNetwork)
            onnx.save(export_pose_network(network, batches), path)

    def _mine(self, graph_directory: Path) -> pd.DataFrame:
        """Return the negatives of the graphs in `graph_directory`, exported now if it is new."""
        graph_directory.mkdir(exist_ok=True)
        graphs = [graph_directory / NETWORK_FILES[name] for name in _MINING_NETWORKS]
        for name, graph in zip(_MINING_NETWORKS, graphs, strict=True):
            if not graph.exists():
                self.export_network(name, graph_directory)
        path = self._prepare_directory("mining", *graphs) / "negatives.csv"
        # Schedules that start together share one search.
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                logger.info("mining %s", path)
                seed = int(compute_cache_key({"seed": self.config.seed}, *graphs), 16)
                detector, verifier = graphs
                negatives = mine_negatives(
                    detector, verifier, self.dataset, self.config.mining, seed
                )
                negatives.to_csv(path.with_suffix(".partial"), index=False, float_format="%.3f")
                path.with_suffix(".partial").replace(path)
        return read_table(path)

    def _prepare_directory(self, stage: str, *input_paths: Path) -> Path:
        """Create the cache directory for a stage's settings, the dataset and `input_paths`."""
        settings = asdict(getattr(self.config, stage))
        settings |= {"seed": self.config.seed, "dataset": self.dataset.digest}
        directory = self._work_directory / f"{stage}-{compute_cache_key(settings, *input_paths)}"
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def _get_snapshot(self, name: str) -> Path:
        return self._snapshot_directory / f"{name}.pt"

    def _load_network(self, name: str) -> nn.Module:
        torch.manual_seed(self.config.seed)
        network = _FACTORIES[name]().to(DEVICE).to(memory_format=torch.channels_last)
        if self._get_snapshot(name).exists():
            network.load_state_dict(torch.load(self._get_snapshot(name), DEVICE)["average"])
        else:
            load_onnx_weights(network, WEIGHTS / NETWORK_FILES[name], self._draw_inputs(network))
        return network.eval()

    def _draw_inputs(self, network: nn.Module) -> Tensor:
        boxes = self._get_boxes()
        if isinstance(network, networks.PoseNetwork):
            sampler = CropSampler(self._store, network.crop_size, network.crop_scale)
            return pose.BatchSource(sampler, boxes, negative_fraction=0.1).draw(512)[0].crops
        return TileSource(self._store, self.dataset.images, boxes, "train").draw(64).tiles

    def _get_boxes(self, *negatives: pd.DataFrame) -> pd.DataFrame:
        """Return the labels with their images' columns. The animals are among the negatives."""
        boxes = self.dataset.boxes.query("kind != 'person'")
        is_animal = (boxes.kind == "no_person") & (boxes.score < _MAX_ANIMAL_SCORE)
        boxes = pd.concat([boxes.assign(kind=boxes.kind.mask(is_animal, "negative")), *negatives])
        images = self.dataset.images[["dataset", "name", "split"]]
        return boxes.join(images, on="image").reset_index(drop=True)
