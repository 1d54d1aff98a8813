"""The same arithmetic as ACT's ResNet, arranged for a CPU.

Each frozen batch normalisation is folded into its convolution, and the weights are laid out once
as oneDNN wants them, not on every call. Features move by a few parts in a million, as they do with
the batch size.
"""

from __future__ import annotations

import copy
from itertools import pairwise
from typing import Any

import torch
from torchvision.ops.misc import FrozenBatchNorm2d

_TOLERANCE = 1e-4
_PROBE_SIDE = 64


def fuse_backbone(model: Any) -> None:
    """Does nothing unless the model is an ACT with cameras, in float32 on a CPU with oneDNN."""
    config, ops = model.config, torch.ops.mkldnn
    if config.type != "act" or not config.image_features or config.use_amp:
        return
    weight = next(model.parameters())
    if weight.device.type != "cpu" or weight.dtype != torch.float32:
        return
    if not (hasattr(ops, "_convolution_pointwise") and hasattr(ops, "_reorder_convolution_weight")):
        return
    original = model.model.backbone
    fused = copy.deepcopy(original)
    with torch.no_grad():
        _fuse(fused)
        fused(torch.zeros(1, *next(iter(config.image_features.values())).shape))
        if _agree(original, fused):
            model.model.backbone = fused


def _fuse(backbone: Any) -> None:
    for module in list(backbone.modules()):
        for (first, convolution), (second, norm) in pairwise(list(module.named_children())):
            if isinstance(convolution, torch.nn.Conv2d) and isinstance(norm, FrozenBatchNorm2d):
                setattr(module, first, _Convolution(convolution, norm))
                setattr(module, second, torch.nn.Identity())


def _agree(original: Any, fused: Any) -> bool:
    """These operators are not PyTorch's public ones, so each load checks them on its weights."""
    noise = torch.randn(2, 3, _PROBE_SIDE, _PROBE_SIDE, generator=torch.Generator().manual_seed(0))
    wanted, given = (backbone(noise)["feature_map"] for backbone in (original, fused))
    return bool((wanted - given).abs().max() <= _TOLERANCE * wanted.abs().max())


class _Convolution(torch.nn.Module):  # type: ignore[misc]
    """Its weights are laid out for the first input that it meets."""

    def __init__(self, convolution: Any, norm: Any) -> None:
        super().__init__()
        weight, bias = torch.nn.utils.fuse_conv_bn_weights(
            *(convolution.weight, convolution.bias),
            *(norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias),
        )
        self._weight, self._bias = weight.data, bias.data
        self._geometry = [
            getattr(convolution, name) for name in ("padding", "stride", "dilation", "groups")
        ]

    def forward(self, maps: Any) -> Any:
        ops = torch.ops.mkldnn
        if not self._weight.is_mkldnn:
            self._weight = ops._reorder_convolution_weight(
                self._weight, *self._geometry, list(maps.shape)
            )
        maps = maps.contiguous(memory_format=torch.channels_last)
        return ops._convolution_pointwise(
            maps, self._weight, self._bias, *self._geometry, "none", [], ""
        )
