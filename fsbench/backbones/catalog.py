"""The named backbones."""

import timm

from fsbench.backbones import convnets, transformers
from fsbench.backbones.architecture import Architecture, from_timm
from fsbench.backbones.checkpoint import CheckpointConfig
from fsbench.errors import unknown

DEFAULT_BACKBONE = "vit_small"

BACKBONES = {
    "vit_small": from_timm(
        "vit_small_patch16_224.dino", "ViT-S/16, DINO", "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4", "imagenet-1k"
    ),
    "vit_base": from_timm(
        "vit_base_patch16_224.dino", "ViT-B/16, DINO", "4735e392aa9f07d74d9aa296f7be800da73699df", "imagenet-1k"
    ),
    "dinov2_small": from_timm(
        "vit_small_patch14_dinov2.lvd142m",
        "ViT-S/14, DINOv2",
        "4610ca143709d58a633b6397a74412c2c3842454",
        "lvd-142m",
        image_size=224,
    ),
    "vit_tiny": from_timm(
        "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        "ViT-Ti/16, supervised",
        "7d3afdd0cf93ad84d986eb2d6bcc5812ebd0b106",
        "imagenet-21k",
    ),
    "resnet18": from_timm(
        "resnet18.a1_in1k", "ResNet-18, supervised", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "imagenet-1k"
    ),
    "resnet34": from_timm(
        "resnet34.a1_in1k", "ResNet-34, supervised", "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf", "imagenet-1k"
    ),
    "nest": Architecture("SUN's NesT, to be trained", transformers.nest, 80, "sun"),
    "visformer": Architecture("SUN's Visformer, to be trained", transformers.visformer, 80, "sun"),
    "swin": Architecture("SUN's Swin, to be trained", transformers.swin, 80, "sun"),
    "lvvit": Architecture("SUN's LV-ViT, to be trained", transformers.lvvit, 80, "sun"),
    "resnet12": Architecture("ResNet-12, to be trained", convnets.resnet12, 80, "sun"),
    "conv4": Architecture("Conv-4, to be trained", convnets.conv4, 80, "sun"),
    "vit_tiny_84": Architecture("eTT's ViT-Ti/8, to be trained", transformers.vit_tiny_84, 84, "ett"),
}


def find_architecture(name: str) -> Architecture:
    if name in BACKBONES:
        return BACKBONES[name]
    timm_name = name.removeprefix("timm/")
    try:
        return from_timm(timm_name)
    except RuntimeError as error:
        tagged = timm.list_pretrained(timm_name.partition(".")[0] + ".*")
        raise unknown("backbone", name, tagged or BACKBONES, "Any timm model name works too.") from error


def untrained_config(name: str) -> CheckpointConfig:
    architecture = find_architecture(name)
    facts = {field: getattr(architecture, field) for field in ("pipeline", "image_size", "mean", "std")}
    return CheckpointConfig(architecture=name, pretraining="none", **facts)
