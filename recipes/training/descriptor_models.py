"""The bundled descriptor models: a multilayer perceptron on CWGDD, and one on LBIF."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

from headwise import descriptors
from headwise.geometry import BoxTransform, CropSpec
from headwise.models.base import LABEL_ERROR
from headwise.models.features import DescriptorFeatures
from headwise.models.fitted import LOG_ERROR, QUATERNION, Branch, FittedModel
from headwise.models.layers import Dense, Layer, Rescale
from recipes.config import TrainingConfig
from recipes.training.device import DEVICE, to_tensor
from recipes.training.head_crops import CropSampler
from recipes.training.image_store import ImageStore
from recipes.training.loop import Losses, Trainer
from recipes.training.pose import BatchSource, compute_error_likelihood_loss

_CROP = CropSpec(size=64, scale=0.95)
# Descriptors cannot learn rear heads, extreme roll or misplaced boxes.
_MAX_YAW = 100
_AUGMENTATION = 0.1
_USES_PER_CROP = 7
_PROVENANCE = {
    "data": "FairFace, COCO and scene photos: see the model card",
    "labels": "model-labelled, in part by networks trained on 300W-LP (non-commercial terms)",
}


class Architecture(NamedTuple):
    descriptor: str
    parameters: dict[str, int]
    segment_count: int
    widths: tuple[int, ...]
    dropout: float


ARCHITECTURES = {
    "cwgdd": Architecture("CWGDD", {"grid": 6}, 1, (512, 256, 128), 0.1),
    # Eight segments of 96 outputs take 5 MB, where one dense layer as wide would take 39.
    "lbif": Architecture("LBIF", {}, 8, (768, 256, 128), 0.2),
}


class Perceptron(nn.Module):
    """Maps descriptors to a quaternion and the logarithm of its expected error."""

    def __init__(self, architecture: Architecture, sample_features: Tensor) -> None:
        super().__init__()
        std, self.mean = torch.std_mean(sample_features.float(), dim=0)
        # The added median keeps a nearly constant feature from becoming noise.
        self.factor = 1 / (std + 0.25 * std.median())
        widths, count = architecture.widths, architecture.segment_count
        self.dropout = nn.Dropout(architecture.dropout)
        self.segments = nn.ModuleList(
            nn.Linear(len(std) // count, widths[0] // count) for _ in range(count)
        )
        self.hidden = nn.ModuleList(map(nn.Linear, widths[:-1], widths[1:], strict=True))
        self.output = nn.Linear(widths[-1], 5)
        self.output.bias = nn.Parameter(torch.tensor([0.0, 0, 0, 1, 2]))

    def forward(self, features: Tensor) -> Tensor:
        chunks = self.dropout((features - self.mean) * self.factor).chunk(len(self.segments), 1)
        pairs = zip(self.segments, chunks, strict=True)
        hidden = torch.cat([segment(chunk) for segment, chunk in pairs], dim=1).relu()
        for layer in self.hidden:
            hidden = layer(hidden).relu()
        return self.output(hidden)

    def convert_layers(self) -> list[Layer]:
        """Return the same function as layers of a model file."""

        def convert_dense(segments: list[nn.Module], has_relu: bool) -> Dense:
            weights = torch.stack([segment.get_parameter("weight").T for segment in segments])
            bias = torch.cat([segment.get_parameter("bias") for segment in segments])
            return Dense(weights.half().numpy(force=True), bias.numpy(force=True), has_relu)

        return [
            Rescale(self.mean.numpy(force=True), self.factor.numpy(force=True)),
            convert_dense(list(self.segments), has_relu=True),
            *(convert_dense([layer], has_relu=True) for layer in self.hidden),
            convert_dense([self.output], has_relu=False),
        ]


def train_descriptor_model(
    name: str, store: ImageStore, boxes: pd.DataFrame, config: TrainingConfig, directory: Path
) -> FittedModel:
    """Train the perceptron of `ARCHITECTURES[name]` on a fixed set of augmented crops."""
    architecture = ARCHITECTURES[name]
    descriptor = getattr(descriptors, architecture.descriptor)(**architecture.parameters)
    sampler = CropSampler(store, _CROP.size, _CROP.scale, _AUGMENTATION)
    faces = boxes[(boxes.kind == "negative") | (boxes.yaw.abs() <= _MAX_YAW)]
    source = BatchSource(sampler, faces, negative_fraction=0)

    def extract_batch() -> tuple[Tensor, Tensor]:
        batch, _ = source.draw(config.batch_size)
        values = descriptor.transform(batch.crops[:, 0].byte().numpy(force=True))
        rotation = Rotation.from_matrix(batch.rotation.numpy(force=True))
        return to_tensor(values, torch.float16), to_tensor(rotation.as_quat())

    batches = [extract_batch() for _ in range(config.step_count // _USES_PER_CROP + 1)]
    features, quaternions = map(torch.cat, zip(*batches, strict=True))
    held_out_features, held_out_quaternions = extract_batch()
    network = Perceptron(architecture, features[:10_000]).to(DEVICE)
    trainer = Trainer(network, config, directory, directory / "snapshot.pt")

    def compute_losses() -> Losses:
        index = torch.randint(len(features), (config.batch_size,), device=DEVICE)
        outputs = network(features[index])
        error = _compute_error(outputs, quaternions[index])
        return {
            "rotation": error.mean(),
            "uncertainty": compute_error_likelihood_loss(error, outputs[:, 4]).mean(),
            "norm": (outputs[:, :4].norm(dim=1) - 1).square().mean(),
        }

    def validate() -> dict[str, float]:
        error = _compute_error(trainer.average(held_out_features), held_out_quaternions)
        return {"unseen_crops": error.mean().item()}

    trainer.run(compute_losses, validate, config.step_count)
    network.load_state_dict(trainer.average.state_dict())
    extractor = DescriptorFeatures(architecture.descriptor, architecture.parameters, _CROP)
    branch = Branch(0, network.convert_layers(), [*QUATERNION, LOG_ERROR])
    return FittedModel([extractor], [branch], BoxTransform(), LABEL_ERROR, _PROVENANCE)


def _compute_error(outputs: Tensor, quaternions: Tensor) -> Tensor:
    """Return the chordal distance in degrees between predicted and labelled quaternions."""
    cosine = (functional.normalize(outputs[:, :4]) * quaternions).sum(dim=1)
    return (2 * (1 - cosine.square() + 1e-5).sqrt()).rad2deg()
