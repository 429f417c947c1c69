"""The convolutional networks of the few-shot literature, and the stem that SUN's transformers share."""

from collections.abc import Sequence
from itertools import pairwise

from pydantic import PositiveFloat
from torch import Tensor, nn

from fsbench.errors import FsbenchError

STRIDE = 16
"""Pixels to one cell of the final map."""


def scaled(channels: int, width: float, multiple: int = 8) -> int:
    return max(1, round(channels * width / multiple)) * multiple


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class ResidualBlock(nn.Module):
    """Three convolutions beside a shortcut, then 2×2 max-pooling. With stride 2 it is SUN's stem.

    The names of its layers are those in SUN's released weights.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, hidden, stride=stride), nn.BatchNorm2d(hidden)
        self.conv2, self.bn2 = _conv(hidden, outputs), nn.BatchNorm2d(outputs)
        self.conv3, self.bn3 = _conv(outputs, outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(_conv(inputs, outputs, 2 * stride - 1, stride), nn.BatchNorm2d(outputs))
        self.act, self.pool = nn.LeakyReLU(0.1, inplace=True), nn.MaxPool2d(2)

    def forward(self, x: Tensor) -> Tensor:
        y = self.act(self.bn1(self.conv1(x)))
        y = self.act(self.bn2(self.conv2(y)))
        y = self.bn3(self.conv3(y)) + self.downsample(x)
        return self.act(self.pool(y))  # the two commute, and this order is faster


class ConvNet(nn.Module):
    """Four blocks that each halve the image, behind the part of timm's interface that fsbench uses."""

    def __init__(self, blocks: Sequence[nn.Module], channels: int, image_size: int, flatten: bool) -> None:
        super().__init__()
        if image_size < STRIDE:
            raise FsbenchError(f"This backbone needs images of at least {STRIDE} pixels, not {image_size}.")
        self.blocks, self.flatten = nn.Sequential(*blocks), flatten
        self.num_features = channels
        self.head_hidden_size = channels * (image_size // STRIDE) ** 2 if flatten else channels
        self.feature_info = [{"module": f"blocks.{index}"} for index in range(len(blocks))]

    def forward_features(self, x: Tensor) -> Tensor:
        return self.blocks(x)

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        return x.flatten(1) if self.flatten else x.mean((2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))


def kaiming(net: nn.Module) -> None:
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")


def resnet12(image_size: int, width: PositiveFloat = 1, narrow: bool = False) -> nn.Module:
    widths = [scaled(each, width) for each in ((64, 128, 256, 512) if narrow else (64, 160, 320, 640))]
    blocks = [ResidualBlock(inputs, outputs, outputs) for inputs, outputs in pairwise([3, *widths])]
    net = ConvNet(blocks, widths[-1], image_size, flatten=False)
    kaiming(net)
    return net


def conv4(image_size: int, width: PositiveFloat = 1) -> nn.Module:
    channels = scaled(64, width)
    blocks = [
        nn.Sequential(nn.Conv2d(inputs, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.MaxPool2d(2), nn.ReLU())
        for inputs in (3, channels, channels, channels)
    ]
    return ConvNet(blocks, channels, image_size, flatten=True)
