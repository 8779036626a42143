"""DECENT of Chen et al. (2023): a spatial and a spectral 3D U-Net side by side, then fused."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import interpolate

_Kernel = tuple[int, int, int]


class Decent(nn.Module):
    """Takes (batch, ``window``, y, x), with sides that ``multiple`` divides. It has no biases.

    ``widths`` are those of the levels, each with ``blocks`` residual blocks per side. A ``guided``
    network also takes a first estimate of the noise, or zeros.
    """

    def __init__(
        self,
        *,
        window: int,
        widths: Sequence[int],
        blocks: int,
        fusion_blocks: int,
        guided: bool = False,
    ) -> None:
        super().__init__()
        self.window, self.stride, self.guided = window, window // 2, guided
        self.multiple = 2 ** (len(widths) - 1)
        self.pathways = nn.ModuleList(
            _Pathway(1 + guided, widths, blocks, kernel) for kernel in ((3, 3, 3), (3, 1, 1))
        )
        point = (1, 1, 1)
        self.fusion = nn.Sequential(
            _convolution(2, widths[0], point),
            nn.ReLU(True),
            _blocks(widths[0], fusion_blocks, point),
            _convolution(widths[0], 1, point),
        )

    def forward(self, images: torch.Tensor, guide: torch.Tensor | None = None) -> torch.Tensor:
        volume = images[:, None] if guide is None else torch.stack([images - guide, guide], dim=1)
        views = torch.cat([pathway(volume) for pathway in self.pathways], dim=1)
        return volume[:, 0] - self.fusion(views)[:, 0]


class _Pathway(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int], blocks: int, kernel: _Kernel) -> None:
        super().__init__()
        self.first = _convolution(inputs, widths[0], kernel)
        self.down = nn.ModuleList(
            nn.Sequential(_blocks(upper, blocks, kernel), nn.Conv3d(upper, lower, 2, 2, bias=False))
            for upper, lower in pairwise(widths)
        )
        self.bottom = _blocks(widths[-1], blocks, kernel)
        self.narrow = nn.ModuleList(_convolution(*p, (1, 1, 1)) for p in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_blocks(width, blocks, kernel) for width in widths[-2::-1])
        self.last = _convolution(widths[0], 1, kernel)

    def forward(self, volume: torch.Tensor) -> torch.Tensor:
        skips = [self.first(volume).contiguous(memory_format=torch.channels_last_3d)]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        x = self.bottom(skips[-1])
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            # Enlarging by a transposed convolution would leave a checkerboard.
            x = stage(interpolate(narrow(x + skips.pop()), scale_factor=2, mode="trilinear"))
        return self.last(x + skips.pop())


class _Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def _blocks(width: int, count: int, kernel: _Kernel) -> nn.Module:
    def convolution() -> nn.Module:
        return _convolution(width, width, kernel)

    return nn.Sequential(
        *(_Residual(convolution(), nn.ReLU(True), convolution()) for _ in range(count))
    )


def _convolution(before: int, after: int, kernel: _Kernel) -> nn.Conv3d:
    depth, height, width = (side // 2 for side in kernel)
    return nn.Conv3d(before, after, kernel, padding=(depth, height, width), bias=False)
