"""Transformers that are trained from scratch: SUN's four, which are timm's with a convolutional stem, and eTT's ViT.

`width` scales the channels. `stem="patch"` keeps timm's plain patch embedding. `conv_branch` adds +CNN's branches.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat
from timm.layers import trunc_normal_
from timm.models import Nest, SwinTransformer, Visformer, VisionTransformer
from torch import Tensor, nn

from fsbench.backbones.conv_branch import add_conv_branches
from fsbench.backbones.convnets import STRIDE, ResidualBlock, kaiming, scaled

Rate = Annotated[float, Field(ge=0, lt=1)]
StemKind = Literal["conv", "patch"]


def nest(
    image_size: int, width: PositiveFloat = 1, drop_path: Rate = 0, stem: StemKind = "conv", conv_branch: bool = False
) -> nn.Module:
    heads, head_width = _heads(4, 32, width)
    net = Nest(
        _grid(image_size) * STRIDE,
        embed_dims=tuple(heads * head_width * factor for factor in (1, 3, 4)),
        num_heads=tuple(heads * factor for factor in (1, 3, 4)),
        depths=(2, 2, 2),
        num_classes=0,
        drop_path_rate=drop_path,
    )
    if stem == "conv":
        net.patch_embed = _stem(scaled(64, width), heads * head_width)
        for layer in net.patch_embed.modules():
            if isinstance(layer, nn.Conv2d):
                trunc_normal_(layer.weight, std=0.02)
    return _finish(net, conv_branch)


def swin(
    image_size: int, width: PositiveFloat = 1, drop_path: Rate = 0, stem: StemKind = "conv", conv_branch: bool = False
) -> nn.Module:
    heads, head_width = _heads(4, 36, width)
    net = SwinTransformer(
        _grid(image_size) * STRIDE,
        embed_dim=heads * head_width,
        num_heads=(heads, 2 * heads, 4 * heads),
        depths=(2, 3, 2),
        window_size=_grid(image_size),
        num_classes=0,
        drop_path_rate=drop_path,
    )
    if stem == "conv":
        net.patch_embed = nn.Sequential(_stem(scaled(64, width), heads * head_width), _ChannelsLast())
    return _finish(net, conv_branch)


def visformer(
    image_size: int, width: PositiveFloat = 1, drop_path: Rate = 0, stem: StemKind = "conv", conv_branch: bool = False
) -> nn.Module:
    channels = scaled(128, width)
    net = Visformer(
        2 * _grid(image_size) * STRIDE,  # timm's own stem would halve the image once more
        init_channels=None,
        embed_dim=2 * channels,
        depth=(4, 2, 3),
        attn_stage="011",
        spatial_conv="100",
        conv_init=True,
        norm_layer=nn.BatchNorm2d,
        embed_norm=nn.BatchNorm2d,
        num_classes=0,
        drop_path_rate=drop_path,
    )
    patches = nn.Sequential(nn.Conv2d(3, channels, 4, 4), nn.BatchNorm2d(channels))
    net.stem, net.patch_embed1 = _stem(scaled(64, width), channels) if stem == "conv" else patches, nn.Identity()
    kaiming(net.stem)
    return _finish(net, conv_branch)


def lvvit(
    image_size: int, width: PositiveFloat = 1, drop_path: Rate = 0, stem: StemKind = "conv", conv_branch: bool = False
) -> nn.Module:
    heads, head_width = _heads(6, 64, width)
    net = VisionTransformer(
        _grid(image_size) * STRIDE,
        embed_dim=heads * head_width,
        num_heads=heads,
        depth=8,
        mlp_ratio=3,
        qkv_bias=False,
        norm_layer=nn.LayerNorm,
        num_classes=0,
        drop_path_rate=drop_path,
    )
    trunc_normal_(net.cls_token, std=0.02)
    for block in net.blocks:
        block.ls1, block.ls2 = _Half(), _Half()
    if stem == "conv":
        channels = scaled(96, width)
        projection = nn.Conv2d(channels, net.embed_dim, 4, 4)
        net.patch_embed = nn.Sequential(_stem(channels, channels), projection, _ChannelsLast(), nn.Flatten(1, 2))
    return _finish(net, conv_branch)


def vit_tiny_84(image_size: int, width: PositiveFloat = 1, drop_path: Rate = 0) -> nn.Module:
    heads, head_width = _heads(3, 64, width)
    return VisionTransformer(
        image_size, patch_size=8, embed_dim=heads * head_width, num_heads=heads, num_classes=0, drop_path_rate=drop_path
    )


def _grid(image_size: int) -> int:
    return max(1, round(image_size / STRIDE))


def _heads(count: int, head_width: int, width: float) -> tuple[int, int]:
    """The number and width of heads in a network of this relative width. Fewer heads are faster than narrower ones."""
    heads = max(1, round(count * width))
    return heads, scaled(head_width, count * width / heads, multiple=4)


def _stem(hidden: int, outputs: int) -> nn.Module:
    """[B, 3, D, D] → [B, outputs, D/4, D/4]"""
    return ResidualBlock(3, hidden, outputs, stride=2)


def _finish(net: Any, conv_branch: bool) -> nn.Module:
    net.size_step = STRIDE
    if conv_branch:
        add_conv_branches(net)
    return net


class _ChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1)


class _Half(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * 0.5
