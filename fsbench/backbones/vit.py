"""One forward pass over timm's ViT blocks, open to prefixes and tuned for speed."""

from typing import Any

import torch
from timm.layers import Attention
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from fsbench.backbones.backbone import Backbone
from fsbench.errors import FsbenchError


class ViT(Backbone):
    """A plain vision transformer with a class token. T counts its class, register and patch tokens."""

    net: Any

    @staticmethod
    def fits(net: Any) -> bool:
        return (
            type(net) is VisionTransformer
            and net.cls_token is not None
            and all(_is_open(block) for block in net.blocks)
        )

    @staticmethod
    def require(backbone: Backbone, method: str) -> "ViT":
        if not isinstance(backbone, ViT):
            raise FsbenchError(
                f"{method} needs a plain vision transformer with a class token, not a {type(backbone.net).__name__}. "
                "Use one such as --backbone vit_small, or a method that suits this backbone."
            )
        return backbone

    def embed(self, images: Tensor, block: int = 0) -> Tensor:
        """[B, 3, D, D] → [B, T, d]: the tokens that enter a block, by default the first."""
        return self.chunked(lambda chunk: self._advance(self._embed(chunk), block), images)

    def transform(self, tokens: Tensor, prefix: Tensor | None = None, block: int = 0) -> Tensor:
        """The tokens [B, T, d] that enter a block → features [B, d].

        `prefix` [blocks, 2, heads, N, head width] gives each block from there on N more keys and values.
        """
        return self.chunked(lambda chunk: self._transform(chunk, prefix, block), tokens)

    def patches(self, tokens: Tensor) -> Tensor:
        """[B, T, d] → [B, patches, d]"""
        return tokens[:, self.net.num_prefix_tokens :]

    def class_attention(self, tokens: Tensor) -> Tensor:
        """[B, T, d] → [B, heads, patches]: the last block's attention from the class token, over the patches alone."""

        def attention(x: Tensor) -> Tensor:
            last = self.net.blocks[-1]
            queries, keys, _ = _project(last, self._advance(x, -1))
            scores = queries[:, :, :1] @ keys[:, :, self.net.num_prefix_tokens :].mT
            return (scores.squeeze(2).float() * last.attn.scale).softmax(-1)

        return self.chunked(attention, tokens)

    def _features(self, images: Tensor) -> Tensor:
        if self.runtime.tuned and not self.training:
            return self._transform(self._embed(images), None, 0)
        return super()._features(images)

    def _embed(self, images: Tensor) -> Tensor:
        return self.net.norm_pre(self.net._pos_embed(self.net.patch_embed(images)))

    def _advance(self, x: Tensor, stop: int) -> Tensor:
        for block in [*self.net.blocks][:stop]:
            x = self._block(block, x)
        return x

    def _transform(self, x: Tensor, prefix: Tensor | None, start: int) -> Tensor:
        net, blocks = self.net, [*self.net.blocks][start:]
        prefixes = [None] * len(blocks) if prefix is None else prefix.unbind()
        class_only = self.pool == "default" and net.global_pool == "token"
        for block, extra in zip(blocks, prefixes, strict=True):
            x = self._block(block, x, extra, class_only and block is blocks[-1])
        x = net.norm(x)
        return self.patches(x).mean(1) if self.pool == "mean" else net.forward_head(x)

    def _block(self, block: Any, x: Tensor, prefix: Tensor | None = None, class_only: bool = False) -> Tensor:
        """timm's block. With `class_only`, the tuned path spares the work for tokens that nothing will read."""
        tuned = self.runtime.tuned and _is_open(block) and _is_stock(block)
        if prefix is None and not tuned:
            return block(x)
        queries, keys, values = _project(block, x)
        if prefix is not None:
            extra_keys, extra_values = prefix.to(keys.dtype)[:, None].expand(-1, len(x), -1, -1, -1)
            keys, values = torch.cat([extra_keys, keys], 2), torch.cat([extra_values, values], 2)
        if class_only and tuned:
            x, queries = x[:, :1], queries[:, :, :1]
        if tuned and x.is_cpu and queries.dtype == torch.bfloat16:  # here the fused kernel is half as fast
            mixed = ((queries * block.attn.scale) @ keys.mT).softmax(-1) @ values
        else:
            mixed = F.scaled_dot_product_attention(queries, keys, values)
        attended = block.attn.proj(block.attn.norm(mixed.transpose(1, 2).flatten(2)))
        x = x + block.drop_path1(block.ls1(attended))
        return x + block.drop_path2(block.ls2(block.mlp(block.norm2(x))))


def _project(block: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[B, T, d] → queries, keys and values, each [B, heads, T, head width]"""
    attn = block.attn
    projected = attn.qkv(block.norm1(x)).unflatten(-1, (3, attn.num_heads, -1))
    queries, keys, values = (part.transpose(1, 2) for part in projected.unbind(2))
    return attn.q_norm(queries), attn.k_norm(keys), values


def _is_open(block: nn.Module) -> bool:
    return type(block) is Block and type(block.attn) is Attention and getattr(block.attn, "gate", None) is None


def _is_stock(block: nn.Module) -> bool:
    """Whether the block is free of hooks and of modules that might mix tokens, which a shortcut would mislead."""
    return all(
        type(module).__module__.startswith(("torch.nn.", "timm.", "fsbench."))
        and not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
        for module in block.modules()
    )
