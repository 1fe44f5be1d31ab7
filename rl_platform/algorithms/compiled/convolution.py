"""The single convolution of a small image, as a matrix product with its patches (im2col)."""

import math
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from rl_platform.algorithms.compiled.layers import Buffer, Dense, Gradients, NotCompilableError
from rl_platform.core.jit import compiled
from rl_platform.policies.cnn import ImageEncoder, channels_first

PADDING = -1


class Convolution(Dense):
    """A network's first layer. Larger images need several convolutions, and are left to torch."""

    torch_class = nn.Conv2d

    def __init__(self, per_agent: Any, outputs: int, gradients: Gradients) -> None:
        encoder, *copies = getattr(per_agent, "copies", [None])
        modules: Any = encoder.convolutions[0] if type(encoder) is ImageEncoder else ()
        if copies or len(modules) != 3:
            raise NotCompilableError(str(per_agent))
        image, (layer, _, activation) = encoder.images[0], modules
        super().__init__(layer, activation, gradients)
        rows = channels_first(torch.arange(math.prod(image.shape))[None], image)[0].numpy()
        rows = np.pad(rows, [(side, side) for side in (0, *layer.padding)], constant_values=PADDING)
        windows = sliding_window_view(rows, layer.kernel_size, axis=(1, 2))
        if len(self.weight) * math.prod(windows.shape[1:3]) != outputs:
            raise NotCompilableError("values beside the image")
        self._sources, self._patches = windows.transpose(0, 3, 4, 1, 2).ravel(), Buffer()

    def forward(self, x: np.ndarray) -> np.ndarray:
        patches = self._patches(len(self._sources), x.shape[1])
        _unfold(x, self._sources, patches)
        return super().forward(patches.reshape(self.weight.shape[1], -1)).reshape(-1, x.shape[1])

    def backward(self, d_y: np.ndarray, is_first: bool = True) -> np.ndarray:
        return super().backward(d_y.reshape(self.y.shape), is_first)


@compiled
def _unfold(x: np.ndarray, sources: np.ndarray, patches: np.ndarray) -> None:
    for row, source in enumerate(sources):
        patch, pixel = patches[row], x[source]
        for i in range(len(patch)):
            patch[i] = 0 if source == PADDING else pixel[i]
