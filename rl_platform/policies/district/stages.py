"""A district's action stages."""

from torch import Tensor, nn

from rl_platform.policies.district.shield import ComfortGuard, Settlement
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.stages import Scaling


class DistrictStages(nn.Module):
    """From a proposal to the action taken: scaling, and then whatever keeps a district's limits."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        cooperation, self.scaling = spec.cooperation, Scaling(spec)
        self.guard = self.settlement = None
        if cooperation and cooperation.thermostat:
            self.guard = ComfortGuard(cooperation.thermostat, self.scaling.low, self.scaling.high)
        if cooperation and cooperation.batteries:
            self.settlement = Settlement(spec)

    def forward(self, proposal: Tensor, observation: Tensor) -> Tensor:
        action = self._intended(proposal, observation)
        return action if self.settlement is None else self.settlement(action, observation)

    def market_accounts(self, proposal: Tensor, observation: Tensor) -> dict[str, Tensor]:
        assert self.settlement
        return self.settlement.market_accounts(self._intended(proposal, observation), observation)

    def _intended(self, proposal: Tensor, observation: Tensor) -> Tensor:
        action = self.scaling(proposal, observation)
        return action if self.guard is None else self.guard(action, observation)
