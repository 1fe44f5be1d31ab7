"""Running standardisation."""

import torch
from torch import Tensor, nn

CLIP = 10.0  # deviations; a feature that has hardly varied yet must not swamp the rest
ROUNDING = 1e-6  # a deviation under this share of the mean is no variation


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
        """A feature that was constant in training is only centred, in case it differs later."""
        return torch.where(self.deviation > ROUNDING * self.mean.abs(), self.deviation, 1.0)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.scale).clamp(-CLIP, CLIP)

    def undo(self, x: Tensor) -> Tensor:
        return x * self.scale + self.mean

    def update(self, samples: Tensor) -> None:
        """Pool the moments so far with those of `samples`, which lie along the first axis."""
        if not len(samples):
            return
        mean = samples[0] + (samples - samples[0]).mean(dim=0)  # exact, if they are all equal
        variance = (samples - mean).square().mean(dim=0)
        self.count += len(samples)
        share, shift = len(samples) / self.count, mean - self.mean
        pooled = torch.lerp(self.deviation**2, variance, share) + share * (1 - share) * shift**2
        self.mean += share * shift
        self.deviation.copy_(pooled.sqrt())
