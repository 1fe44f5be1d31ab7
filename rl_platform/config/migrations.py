"""Settings that an earlier release saved, as they are written today."""

from typing import Any

Data = dict[str, Any]

CUT_OFF_IN_VERSION_1 = 10_000  # its default for evaluation.max_steps, which every run saved


def upgraded(saved: Data) -> Data:
    """Migrate settings from version 1 to 2, which has no default limit on evaluation episodes."""
    if saved.get("format_version") != 1:
        return saved
    evaluation = saved.get("evaluation")
    if isinstance(evaluation, dict) and evaluation.get("max_steps") == CUT_OFF_IN_VERSION_1:
        saved = saved | {"evaluation": evaluation | {"max_steps": None}}
    return saved | {"format_version": 2}


def with_released_district(saved: Data) -> Data:
    """Turn off `delay` and `guard_peaks` where a district's saved settings lack them.

    Its run was trained so, and a policy that corrects `mpc` needs the `mpc` that it learned with.
    """
    env = saved.get("env")
    if not (isinstance(env, dict) and env.get("name") == "citylearn"):
        return saved
    if not isinstance(district := env.get("district", {}), dict):
        return saved
    return saved | {"env": env | {"district": {"delay": False, "guard_peaks": False} | district}}
