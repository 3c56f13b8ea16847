"""The network architectures. The bundled ones are plain convolutions, which INT8 runs fastest."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from headwise.models import layout

_INITIAL_POSE_OUTPUT = [1, 0, 0, 0, 1, 0, 1, 0, 0, -0.2, 0, 2.5]
_INITIAL_PROPOSAL_OUTPUT = [-4, 0, 0, 0.3, 0.5]


class ConvNormActivation(nn.Sequential):
    def __init__(
        self, in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1
    ) -> None:
        padding = (kernel - stride + 1) // 2
        super().__init__(
            nn.Conv2d(in_channels, out_channels, kernel, stride, padding, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(),
        )


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        convolution, norm, _ = ConvNormActivation(channels, channels)
        # A new block is the identity, so a trained network can be deepened.
        nn.init.zeros_(norm.get_parameter("weight"))
        self.branch = nn.Sequential(ConvNormActivation(channels, channels), convolution, norm)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps + self.branch(maps)).relu()


class PoseNetwork(nn.Module):
    """Maps grey crops ``(n, 1, size, size)`` of 0 to 255 to the columns in `layout`.

    It is a residual network with two dense layers on its flattened feature maps.
    """

    def __init__(
        self, layers: list[nn.Module], hidden_size: int, crop_size: int, crop_scale: float
    ) -> None:
        super().__init__()
        self.crop_size, self.crop_scale = crop_size, crop_scale
        self.features = nn.Sequential(*layers)
        feature_count = self.features(torch.zeros(1, 1, crop_size, crop_size)).numel()
        self.hidden = nn.Sequential(
            nn.Linear(feature_count, hidden_size), nn.BatchNorm1d(hidden_size), nn.ReLU()
        )
        self.output = nn.Linear(hidden_size, layout.POSE_OUTPUT_COUNT)
        _initialize_output(self.output, _INITIAL_POSE_OUTPUT)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs, and the features that user-trained models read."""
        # The large epsilon keeps the noise of a flat crop from being amplified.
        standardized = functional.layer_norm(crops.float(), (self.crop_size,) * 2, eps=4.0)
        features = self.features(standardized).flatten(1)
        return _run_in_float32(self.output, self.hidden(features)), features


def create_head_network() -> PoseNetwork:
    """Create the network for heads at any yaw and roll: 15 million multiplications."""
    layers: list[nn.Module] = [
        ConvNormActivation(1, 32, 6, 4),
        ConvNormActivation(32, 32),
        ConvNormActivation(32, 64, stride=2),
        ResidualBlock(64),
        ConvNormActivation(64, 128, stride=2),
        ResidualBlock(128),
    ]
    return PoseNetwork(layers, hidden_size=256, crop_size=64, crop_scale=1.35)


def create_face_network() -> PoseNetwork:
    """Create the network for upright faces: 29 million multiplications."""
    layers: list[nn.Module] = [ConvNormActivation(1, 16, 4, 2)]
    for in_channels, out_channels in ((16, 48), (48, 80), (80, 128)):
        layers.append(ConvNormActivation(in_channels, out_channels, stride=2))
        layers.append(ResidualBlock(out_channels))
    return PoseNetwork(layers, hidden_size=192, crop_size=64, crop_scale=1.1)


def create_verifier_network() -> PoseNetwork:
    """Create the detector's second stage, which also sees shoulders: 14 million multiplications."""
    layers: list[nn.Module] = [
        ConvNormActivation(1, 24, 5, 3),
        ConvNormActivation(24, 24),
        ConvNormActivation(24, 48, stride=2),
        ResidualBlock(48),
        ResidualBlock(48),
        ConvNormActivation(48, 96, stride=2),
        ResidualBlock(96),
        ResidualBlock(96),
    ]
    return PoseNetwork(layers, hidden_size=128, crop_size=48, crop_scale=2.1)


class ProposalNetwork(nn.Module):
    """Maps grey images ``(n, 1, h, w)`` of 0 to 255 to the channels in `layout`, at stride 8."""

    def __init__(self) -> None:
        super().__init__()
        block = ConvNormActivation
        self.fine = nn.Sequential(block(1, 24, 4, 4), block(24, 32, stride=2), block(32, 32))
        self.middle = nn.Sequential(block(32, 64, stride=2), block(64, 64), ResidualBlock(64))
        self.coarse = nn.Sequential(block(64, 64, stride=2), block(64, 64), ResidualBlock(64))
        self.lateral = nn.Sequential(block(64, 64, 1), block(64, 32, 1))
        self.merge = nn.Sequential(block(32, 48, 1), block(48, 32, 1))
        self.output = nn.Conv2d(32, layout.PROPOSAL_CHANNEL_COUNT, 1)
        _initialize_output(self.output, _INITIAL_PROPOSAL_OUTPUT)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images.float())
        middle = self.middle(fine)
        middle = middle + functional.interpolate(self.coarse(middle), scale_factor=2.0)
        fine = fine + functional.interpolate(self.lateral(middle), scale_factor=2.0)
        return _run_in_float32(self.output, self.merge(fine))


@torch.no_grad()
def _initialize_output(layer: nn.Linear | nn.Conv2d, bias: list[float]) -> None:
    layer.weight.mul_(0.1)
    layer.bias = nn.Parameter(torch.tensor(bias))


def _run_in_float32(layer: nn.Module, inputs: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, enabled=False):
        return layer(inputs.float())
