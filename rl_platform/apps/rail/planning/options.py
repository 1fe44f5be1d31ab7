"""Compare several what-ifs with a base case on the same months, with confidence intervals."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rl_platform.apps.rail.planning.case import Case
from rl_platform.core.errors import UserError
from rl_platform.core.intervals import Estimate, estimate
from rl_platform.reports.tables import Table
from rl_platform.tasks.rail.episodes import monthly_results
from rl_platform.tasks.rail.results import (
    Unit,
    is_significant,
    means_in_words,
    met_in_words,
    summarise,
)

# A key starts with a table or a top-level value. Names and values may hold spaces.
_KEY = re.compile(r"""["']?[a-z_]+(=|\.[^=]+=)""")
_WORD = re.compile(r"\S+")


def split_overrides(option: str) -> list[str]:
    """'terminals.Cais 3.slots=2 trains=+1' as its two overrides."""
    starts = [0]
    for word in _WORD.finditer(option):
        so_far = option[starts[-1] : word.start()]
        closed = all(so_far.count(left) == so_far.count(right) for left, right in ("{}", "[]"))
        if "=" in so_far and closed and _KEY.match(option, word.start()):
            starts.append(word.start())
    pieces = (option[start:end].strip() for start, end in pairwise([*starts, len(option)]))
    return [re.sub(r"""^(["'])(.*)\1$""", r"\2", piece) for piece in pieces]


def compare_options(
    base: Case, options: Sequence[str], episodes: int, seed: int
) -> tuple[Table, dict[str, Any]]:
    if not all(map(str.strip, options)):
        raise UserError('--option: is empty. Write it like --option "trains=+2".')
    variants = [base.with_overrides(split_overrides(option)) for option in options]
    return compare_variants(base, "no change", list(options), variants, episodes, seed)


def compare_variants(
    base: Case, base_label: str, labels: list[str], variants: list[Case], episodes: int, seed: int
) -> tuple[Table, dict[str, Any]]:
    """Each variant's gain over the base: a ranked table, and JSON figures in the order given."""
    routers = [case.router for case in (base, *variants)]  # any error comes before the simulation
    before, *after = (
        monthly_results(case.scenario, router, episodes, seed)
        for case, router in zip((base, *variants), routers, strict=True)
    )
    gains_t = np.array([each["value_t"] - before["value_t"] for each in after])  # [variant, month]
    ranked = np.argsort(-gains_t.mean(axis=1), kind="stable").tolist()
    ties = [
        [other for other in ranked if other != own and not is_significant(gain_t - gains_t[other])]
        for own, gain_t in enumerate(gains_t)
    ]
    unit = Unit.suited_to(before["value_t"].mean())

    def row(label: str, gain: str, results: dict[str, np.ndarray], verdict: str) -> list[str]:
        value = unit.mean(results["value_t"].mean())
        return [label, gain, value, met_in_words(results), verdict]

    rows = [
        row(f"{rank}. {labels[own]}", unit.change(gains_t[own]), after[own], _verdict(gains_t[own]))
        for rank, own in enumerate(ranked, 1)
    ]
    notes = [
        f"{ranked.index(own) + 1} can't be told apart from "
        f"{' or '.join(str(ranked.index(other) + 1) for other in lower)}."
        for own in ranked
        if (lower := [other for other in ties[own] if ranked.index(other) > ranked.index(own)])
    ]
    table = Table(
        title=f"What-ifs on {base.scenario.name} by {base.router_name}: "
        f"{means_in_words(episodes, seed)}",
        columns=["option", f"gain, {unit.name}", f"value, {unit.name}", "demand met", "verdict"],
        rows=[*rows, row(base_label, "", before, "")],
        notes=[*notes, "Gains are in tonnes weighted by priority, paired month by month."],
        text_columns=(0, 4),
    )
    return table, {
        "scenario": base.scenario.name,
        "router": base.router_name,
        "episodes": episodes,
        "seed": seed,
        "base": summarise(before),
        "options": [
            {
                "option": label,
                **gain_figures(estimate(gains_t[own])),
                "clear": is_significant(gains_t[own]),
                "rank": ranked.index(own) + 1,
                "tied_with": [labels[other] for other in ties[own]],
                **summarise(after[own]),
            }
            for own, label in enumerate(labels)
        ],
    }


def gain_figures(gain_t: Estimate | None) -> dict[str, float | None]:
    mean_t, margin_t = gain_t or (None, None)
    return {"gain_t": mean_t, "gain_margin_t": margin_t}


def _verdict(gains_t: np.ndarray) -> str:
    if not gains_t.any():
        return "makes no difference"
    if not is_significant(gains_t):
        return "can't be told from chance"
    return "better" if gains_t.mean() > 0 else "worse"
