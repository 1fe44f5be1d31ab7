"""Standardises values by their running mean and standard deviation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rl_platform.core.spaces.images import Image

CLIP = 10.0  # standard deviations; a feature that has hardly varied yet must not swamp the rest
ROUNDING = 1e-6  # a deviation under this share of the mean is no variation
# Policy search stops adapting at this count, since moving statistics would undo what it learned.
SETTLED_SAMPLES = 100_000


class Normaliser(nn.Module):
    mean: Tensor
    deviation: Tensor
    count: Tensor

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))
        self.register_buffer("count", torch.zeros(()))

    @property
    def scale(self) -> Tensor:
        """The divisor: the deviation, or 1 for a feature that has been constant so far."""
        return torch.where(self.deviation > ROUNDING * self.mean.abs(), self.deviation, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        return self.standardise(x).clamp(-CLIP, CLIP)

    def standardise(self, x: Tensor) -> Tensor:
        """Standardise without clipping, as value targets need."""
        return (x - self.mean) / self.scale

    def undo(self, x: Tensor) -> Tensor:
        return x * self.scale + self.mean

    def update(self, samples: Tensor) -> None:
        """Merge the moments of `samples`, along their first axis, into the running ones."""
        if not len(samples):
            return
        mean = samples[0] + (samples - samples[0]).mean(dim=0)  # exact, if they are all equal
        self.pool(len(samples), mean, (samples - mean).square().mean(dim=0))

    def pool(self, count: float, mean: Tensor, variance: Tensor) -> None:
        self.count += count
        share, shift = count / self.count, mean - self.mean
        pooled = torch.lerp(self.deviation**2, variance, share) + share * (1 - share) * shift**2
        self.mean += share * shift
        self.deviation.copy_(pooled.sqrt())


class ImageNormaliser(Normaliser):
    """Divides each image by its highest value, and standardises only the other features.

    Standardising each pixel apart would make an object look different in each position.
    """

    def __init__(self, size: int, images: Sequence[Image]) -> None:
        super().__init__((size,))
        self.images = list(images)
        for image in images:
            self.deviation[image.start : image.stop] = image.highest

    def update(self, samples: Tensor) -> None:
        """Update the statistics. An image's scale becomes the highest value seen in it."""
        is_first, before = not self.count, self.deviation.clone()
        super().update(samples)
        for image in self.images if len(samples) else ():
            pixels = slice(image.start, image.stop)
            peak = samples[:, pixels].abs().max()
            self.mean[pixels] = 0
            self.deviation[pixels] = peak if is_first else torch.maximum(peak, before[image.start])
