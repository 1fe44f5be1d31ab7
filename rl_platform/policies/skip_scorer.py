"""A scorer that can start as a linear rule, and is small enough to search over."""

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        units = self.units(x)
        outputs = []
        if self.gives_scores:
            outputs.append(self.rows(self.linear(x) + self.output(units)).squeeze(-1))
        if self.value is not None:
            outputs.append(self.value(units.mean(dim=-2)))
        return torch.cat(outputs, dim=-1)

    def units(self, x: Tensor) -> Tensor:
        return self.hidden(x)


class ContextScorer(SkipScorer):
    """A skip scorer whose first layer also sees the mean of all rows, and which row it rates.

    Both start with no effect. A few rows can be rated from that mean, without the other rows.
    """

    def __init__(
        self,
        choices: int,
        linear: nn.Module,
        hidden: list[nn.Module],
        output: nn.Module,
        value: nn.Module | None,
        gives_scores: bool,
    ) -> None:
        super().__init__(choices, linear, hidden, output, value, gives_scores)
        first = hidden[0]
        assert isinstance(first, nn.Linear)
        self.context = nn.Linear(first.in_features, first.out_features, bias=False)
        self.identity = RowEmbedding(choices, first.out_features)
        nn.init.zeros_(self.context.weight)
        nn.init.zeros_(self.identity.offsets)

    def units(self, x: Tensor) -> Tensor:
        return self._units(x, x.mean(dim=-2), self.identity.offsets)

    def rate(self, rows: Tensor, numbers: Tensor, mean: Tensor) -> Tensor:
        """Score selected rows, `[batch, row, feature]`, given their indices and the mean of all."""
        units = self._units(rows, mean, functional.embedding(numbers, self.identity.offsets))
        offsets = self.rows.offsets[:, 0].gather(0, numbers.flatten()).view_as(numbers)
        return (self.linear(rows) + self.output(units)).squeeze(-1) + offsets

    def _units(self, rows: Tensor, mean: Tensor, identities: Tensor) -> Tensor:
        first, *others = self.hidden
        units = first(rows) + self.context(mean).unsqueeze(-2)
        units += identities
        for layer in others:
            units = layer(units)
        return units
