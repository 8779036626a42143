"""The UNet and ResUNet of Radke et al. (2023), whose channels are offsets."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from scipy.fft import dct
from torch import nn
from torch.nn.functional import interpolate, max_pool2d, pad


class Unet(nn.Module):
    """Takes (batch, ``window``, y, x), with sides that ``multiple`` divides.

    ``widths`` are those of the input stage and of each encoder stage. With ``noise_estimation``
    the layers estimate the noise, which is then subtracted. A ``guided`` network also takes a first
    estimate of the noise, or zeros.
    """

    def __init__(
        self,
        *,
        window: int,
        widths: Sequence[int],
        residual: bool,
        batch_norm: bool,
        noise_estimation: bool,
        guided: bool = False,
    ) -> None:
        super().__init__()
        self.window, self.residual, self.noise_estimation = window, residual, noise_estimation
        self.stride, self.guided = max(1, window // 4), guided
        self.multiple = 2 ** (len(widths) - residual)

        def stage(before: int, after: int, *, blocks: int = 1 + residual) -> nn.Sequential:
            pairs = pairwise((before, *[after] * blocks))
            return nn.Sequential(*(_Block(*pair, residual, batch_norm) for pair in pairs))

        self.first = stage(window * (1 + guided), widths[0])
        self.encoder = nn.ModuleList(stage(*pair) for pair in pairwise(widths))
        self.latent = stage(widths[-1], widths[-1])
        self.decoder = nn.ModuleList(
            stage(2 * before, after, blocks=1)
            for before, after in pairwise((*widths[::-1], widths[0]))
        )
        self.last = nn.Conv2d(widths[0], window, 1)
        self._start_as_identity(widths[0])

    @torch.no_grad()
    def _start_as_identity(self, width: int) -> None:
        """Begin by returning the input. From a random start, strong contrast kills the ReLUs.

        Each cosine along the offsets takes two channels, one for either sign. Any further
        channels start at random.
        """
        cosines = torch.tensor(dct(np.eye(self.window, dtype=np.float32), axis=0, norm="ortho"))
        signed = torch.cat([cosines, -cosines])
        same = torch.eye(len(signed))
        blocks = [*self.first.children(), *self.decoder[-1].children()]
        matrices = [signed, *[same] * self.residual, pad(same, (width, 0))]
        for block, matrix in zip(blocks, matrices, strict=True):
            cast(_Block, block).pass_on(matrix)
        gain = 0 if self.noise_estimation else 0.5 if self.residual else 1  # shortcuts keep both
        self.last.weight.zero_()[:, : len(signed), 0, 0] = signed.T * gain
        self.last.get_parameter("bias").zero_()

    def forward(self, images: torch.Tensor, guide: torch.Tensor | None = None) -> torch.Tensor:
        x = images
        if guide is not None:
            images = images - guide
            x = torch.cat([images, guide], dim=1)
        skips = [self.first(x.contiguous(memory_format=torch.channels_last))]
        for stage in self.encoder:
            x = skips[-1]
            skips.append(max_pool2d(stage(x), 2) if self.residual else stage(max_pool2d(x, 2)))
        x = self.latent(skips[-1] if self.residual else max_pool2d(skips[-1], 2))
        for stage, skip in zip(self.decoder, skips[::-1], strict=True):
            if x.shape != skip.shape:  # never transposed, which leaves a checkerboard
                x = interpolate(x, scale_factor=2, mode="bilinear")
            x = stage(torch.cat([x, skip], dim=1))
        return images - self.last(x) if self.noise_estimation else self.last(x)


class _Block(nn.Module):
    """Two convolutions with ReLU and, if ``residual``, a linear shortcut."""

    def __init__(self, before: int, after: int, residual: bool, batch_norm: bool) -> None:
        super().__init__()

        def convolution(inputs: int, kernel: int) -> list[nn.Module]:
            layer = nn.Conv2d(inputs, after, kernel, padding=kernel // 2)
            return [layer, nn.BatchNorm2d(after)] if batch_norm else [layer]

        first, second = convolution(before, 3), convolution(after, 3)
        self.body = nn.Sequential(*first, nn.ReLU(True), *second, nn.ReLU(True))
        self.shortcut = nn.Sequential(*convolution(before, 1)) if residual else None
        if self.shortcut is None:
            for layer in (first[0], second[0]):
                nn.init.kaiming_normal_(layer.get_parameter("weight"))
        else:
            nn.init.orthogonal_(self.shortcut[0].get_parameter("weight"))

    @torch.no_grad()
    def pass_on(self, matrix: torch.Tensor) -> None:
        """Make the first outputs ``matrix``, (output, input), times each voxel's first inputs."""
        first, second, *shortcut = (m for m in self.modules() if isinstance(m, nn.Conv2d))
        rows = len(matrix)
        if shortcut:
            second.weight[:rows] *= 0.01  # at zero, its ReLU would never learn
        own = {shortcut[0]: matrix} if shortcut else {first: matrix, second: torch.eye(rows)}
        for layer, values in own.items():
            centre = layer.kernel_size[0] // 2
            layer.weight[:rows].zero_()[:, : values.shape[1], centre, centre] = values
            layer.get_parameter("bias").zero_()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) if self.shortcut is None else self.body(x) + self.shortcut(x)
