"""The yardstick: methods written as the papers' code is, in eager fp32 with nothing cached or fused."""

import torch
from torch import nn
from torch.nn import functional as F


def vit_features(net, images, prefix=None, offsets=None):
    x = net._pos_embed(net.patch_embed(images))
    for depth, block in enumerate(net.blocks):
        attn = block.attn
        q, k, v = attn.qkv(block.norm1(x)).reshape(*x.shape[:2], 3, attn.num_heads, -1).permute(2, 0, 3, 1, 4)
        if prefix is not None:
            extra_k, extra_v = prefix[depth, :, None].expand(-1, len(x), -1, -1, -1)
            k, v = torch.cat([extra_k, k], 2), torch.cat([extra_v, v], 2)
        weights = (q @ k.transpose(-2, -1) * attn.scale).softmax(-1)
        y = attn.proj((weights @ v).transpose(1, 2).flatten(2))
        x = x + (y if offsets is None else y + offsets[depth, 0])
        y = block.mlp(block.norm2(x))
        x = x + (y if offsets is None else y + offsets[depth, 1])
    return net.norm(x)[:, 0], weights


def logits(features, support_features, labels):
    prototypes = torch.stack([support_features[labels == label].mean(0) for label in range(int(labels.max()) + 1)])
    return 10 * F.cosine_similarity(features[:, None], prototypes[None], dim=-1)


def ett(net, images, labels, queries, steps):
    depth, dim, heads, ways = len(net.blocks), net.embed_dim, net.blocks[0].attn.num_heads, int(labels.max()) + 1
    with torch.no_grad():
        attention = vit_features(net, images)[1][:, :, :1, 1:]
        attention = (attention / attention.sum(-1, keepdim=True)).mean(1)
        pooled = (attention @ net._pos_embed(net.patch_embed(images))[:, 1:]).squeeze(1)
        anchor = torch.stack([pooled[labels == label].mean(0) for label in range(ways)])
    theta, offsets, phi = map(nn.Parameter, (anchor.clone(), torch.zeros(depth, 2, dim), torch.eye(dim)))
    g = nn.Sequential(nn.Linear(dim, dim // 2), nn.Tanh(), nn.Linear(dim // 2, 2 * depth * dim))
    h, centre = nn.Linear(dim, 64), 0
    groups = [{"params": [phi], "lr": 5e-4}, {"params": [theta, offsets, *g.parameters(), *h.parameters()]}]
    optimizer = torch.optim.AdamW(groups, 2.5e-4, eps=1e-4)

    def embed(batch):
        prefix = g(theta).view(ways, depth, 2, heads, -1).permute(1, 2, 3, 0, 4)
        return vit_features(net, batch, prefix, offsets)[0] @ phi.T

    for _ in range(steps):
        features = embed(images)
        target = ((h(F.normalize(anchor)) - centre) / 0.04).softmax(-1).detach()
        centre = 0.9 * centre + 0.1 * target.mean(0)
        loss = F.cross_entropy(logits(features, features, labels), labels)
        (loss + 0.1 * F.cross_entropy(h(F.normalize(theta)) / 0.1, target)).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return logits(embed(queries), embed(images), labels)
