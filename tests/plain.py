"""The yardstick: methods written as the papers' code is, in eager fp32 with nothing cached or fused."""

import copy

import ot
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


def fit_and_classify(embed, optimizer, images, labels, queries, steps):
    for _ in range(steps):
        features = embed(images)
        F.cross_entropy(logits(features, features, labels), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return logits(embed(queries), embed(images), labels)


def ln_tune(net, images, labels, queries, steps):
    net, phi = copy.deepcopy(net), nn.Parameter(torch.eye(net.embed_dim))
    norms = nn.ModuleList(each for each in net.modules() if isinstance(each, nn.LayerNorm)).requires_grad_()
    optimizer = torch.optim.AdamW([{"params": [phi], "lr": 5e-4}, {"params": norms.parameters()}], 2.5e-4, eps=1e-4)
    return fit_and_classify(lambda x: vit_features(net, x)[0] @ phi.T, optimizer, images, labels, queries, steps)


def tsa(net, images, labels, queries, steps):
    net, phi, alphas = copy.deepcopy(net), nn.Parameter(torch.eye(net.num_features)), []
    for name, conv in net.named_modules():
        if name.startswith("layer") and isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
            alphas.append(nn.Parameter(1e-4 * torch.eye(conv.out_channels, conv.in_channels)[:, :, None, None]))
            conv.register_forward_hook(lambda conv, x, y, a=alphas[-1]: y + F.conv2d(x[0], a, stride=conv.stride))
    optimizer = torch.optim.Adadelta([{"params": [phi], "lr": 1}, {"params": alphas, "lr": 0.5}])
    return fit_and_classify(lambda x: net(x) @ phi.T, optimizer, images, labels, queries, steps)


def pmf(net, images, labels, queries, steps):
    """Without the augmentation, which costs next to nothing."""
    net = copy.deepcopy(net).requires_grad_()
    optimizer = torch.optim.Adam(net.parameters(), 1e-5)
    for _ in range(steps):
        support, copies = vit_features(net, images)[0], vit_features(net, images.flip(-1))[0]
        F.cross_entropy(logits(copies, support, labels), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return logits(vit_features(net, queries)[0], vit_features(net, images)[0], labels)


def lt_ncc(features, labels, queries, steps=40):
    phi = nn.Parameter(torch.eye(features.shape[1]))
    return fit_and_classify(lambda x: x @ phi.T, torch.optim.Adadelta([phi], 1), features, labels, queries, steps)


def baseline_pp(features, labels, queries):
    head = nn.utils.parametrizations.weight_norm(nn.Linear(features.shape[1], int(labels.max()) + 1, bias=False))
    optimizer = torch.optim.SGD(head.parameters(), 0.01, momentum=0.9, dampening=0.9, weight_decay=1e-3)
    for _ in range(100):
        for batch in torch.randperm(len(labels)).split(4):
            F.cross_entropy(2 * head(F.normalize(features[batch])), labels[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()
    with torch.no_grad():
        return 2 * head(F.normalize(queries))


def deepemd(net, support_crops, query_crops):
    """One shot. Crops are [images, n, 3, D, D]."""
    with torch.no_grad():
        classes, queries = ([net(crops) for crops in images] for images in (support_crops, query_crops))
    scores = torch.zeros(len(queries), len(classes))
    for row, u in enumerate(queries):
        for column, v in enumerate(classes):
            a, b = (((x @ y.mean(0)).relu() + 1e-3).double().cpu().numpy() for x, y in ((u, v), (v, u)))
            similarity = F.normalize(u - u.mean(1, True)) @ F.normalize(v - v.mean(1, True)).T
            flow = ot.emd(a / a.sum(), b / b.sum(), 1 - similarity.double().cpu().numpy())
            scores[row, column] = 12.5 * (torch.from_numpy(flow).to(similarity) * similarity).sum()
    return scores
