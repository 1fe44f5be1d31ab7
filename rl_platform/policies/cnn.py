"""The convolutional encoder, which takes its shape from the size of each image."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rl_platform.core.spaces.images import Image

LARGE_SIDE = 60  # from here on, the first layers are those of Mnih et al. (2015)
LAST_SIDE = 12  # strides shrink an image until it is no larger
FIRST_CHANNELS, MOST_CHANNELS = 16, 64


class ImageEncoder(nn.Module):
    """Flat features `[batch, value]`, with each image replaced by its convolutions."""

    def __init__(self, images: Sequence[Image]) -> None:
        super().__init__()
        self.images = list(images)
        self.convolutions = nn.ModuleList(_convolutions(image) for image in images)

    def forward(self, x: Tensor) -> Tensor:
        parts, end = [], 0
        for image, convolve in zip(self.images, self.convolutions, strict=True):
            pixels = channels_first(x[:, image.start : image.stop], image)
            parts += [x[:, end : image.start], convolve(pixels)]
            end = image.stop
        parts = [part for part in (*parts, x[:, end:]) if part.shape[1]]
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


def channels_first(values: Tensor, image: Image) -> Tensor:
    """Stacked frames become more channels."""
    pixels = values.unflatten(1, image.shape)
    if image.channels_last:
        pixels = pixels.movedim(-1, -3)
    return pixels.unsqueeze(1) if pixels.dim() == 3 else pixels.flatten(1, -3)


def _convolutions(image: Image) -> nn.Module:
    channels, side = math.prod(image.shape) // math.prod(image.sides), max(image.sides)
    layers = []
    if min(image.sides) >= LARGE_SIDE:
        layers = [nn.Conv2d(channels, 32, 8, stride=4), nn.Conv2d(32, 64, 4, stride=2)]
        channels, side = 64, side // 8 - 1
    while side > LAST_SIDE:
        width = min(MOST_CHANNELS, FIRST_CHANNELS * 2 ** len(layers))
        layers.append(nn.Conv2d(channels, width, 3, stride=2, padding=1))
        channels, side = width, math.ceil(side / 2)
    width = min(MOST_CHANNELS, 2 * channels) if layers else FIRST_CHANNELS
    needs_no_padding = min(image.sides) * side / max(image.sides) >= 8
    layers.append(nn.Conv2d(channels, width, 3, padding=0 if needs_no_padding else 1))
    for layer in layers:  # torch's default initialisation would shrink the signal at every layer
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    inner = (part for layer in layers[:-1] for part in (layer, nn.ReLU(inplace=True)))
    # Flattened first, as a ReLU's backward pass is very slow across two memory layouts.
    return nn.Sequential(*inner, layers[-1], nn.Flatten(), nn.ReLU())
