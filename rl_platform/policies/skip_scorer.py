"""A scorer that can start as a linear rule, and is small enough to search over."""

import torch
from torch import Tensor, nn

from rl_platform.policies.layers import RowEmbedding


class SkipScorer(nn.Module):
    """Rates each row of a `[choice, feature]` observation by itself: a linear term, plus what
    the `hidden` layers add, plus the row's own offset."""

    def __init__(
        self,
        choices: int,
        linear: nn.Module,
        hidden: list[nn.Module],
        output: nn.Module,
        value: nn.Module | None,
        gives_scores: bool,
    ) -> None:
        super().__init__()
        self.linear, self.hidden, self.output = linear, nn.Sequential(*hidden), output
        self.rows, self.value = RowEmbedding(choices, 1), value
        self.gives_scores = gives_scores
        nn.init.zeros_(self.rows.offsets)

    def forward(self, x: Tensor) -> Tensor:
        units = self.hidden(x)
        outputs = []
        if self.gives_scores:
            outputs.append(self.rows(self.linear(x) + self.output(units)).squeeze(-1))
        if self.value is not None:
            outputs.append(self.value(units.mean(dim=-2)))
        return torch.cat(outputs, dim=-1)
