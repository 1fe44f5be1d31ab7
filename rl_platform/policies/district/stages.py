"""A district's action stages."""

from torch import Tensor, nn

from rl_platform.policies.district.shield import BatteryLimits, ComfortGuard
from rl_platform.policies.spec import PolicySpec
from rl_platform.policies.stages import Scaling


class DistrictStages(nn.Module):
    """From the network's output to the action taken: scaling, comfort and battery limits."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        cooperation, self.scaling = spec.cooperation, Scaling(spec)
        self.guard = self.battery_limits = None
        if cooperation and cooperation.thermostat:
            self.guard = ComfortGuard(cooperation.thermostat, self.scaling.low, self.scaling.high)
        if cooperation and cooperation.batteries:
            self.battery_limits = BatteryLimits(spec)

    def forward(self, proposal: Tensor, observation: Tensor) -> Tensor:
        action = self._before_battery_limits(proposal, observation)
        return action if self.battery_limits is None else self.battery_limits(action, observation)

    def market_accounts(self, proposal: Tensor, observation: Tensor) -> dict[str, Tensor]:
        assert self.battery_limits
        return self.battery_limits.market_accounts(
            self._before_battery_limits(proposal, observation), observation
        )

    def _before_battery_limits(self, proposal: Tensor, observation: Tensor) -> Tensor:
        action = self.scaling(proposal, observation)
        return action if self.guard is None else self.guard(action, observation)
