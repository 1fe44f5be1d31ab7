"""The page that shows a planner what will happen, and what holds the railway back."""

from pathlib import Path

from rail_env import Scenario
from rl_platform.core.pages import Block, write_page
from rl_platform.tasks.rail.pages.charts import charts
from rl_platform.tasks.rail.planning.capacity import limits_in_words
from rl_platform.tasks.rail.planning.simulation import headlines, play_months
from rl_platform.tasks.rail.planning.summary import means_in_words
from rl_platform.tasks.rail.routers.base import Router


def write_rail_page(
    scenario: Scenario, name: str, router: Router, episodes: int, seed: int, path: Path
) -> None:
    months = play_months(scenario, router, episodes, seed)
    as_of = f", going on from {scenario.state.now:%A %d %B %Y, %H:%M}" if scenario.state else ""
    scope = (
        f"{len(scenario.trains):,} trains on {len(scenario.flows):,} flows for "
        f"{scenario.horizon_days:g} days{as_of}. Means are over {means_in_words(episodes, seed)}."
    )
    sections: dict[str, list[Block]] = {
        "Result": [scope, *headlines(months)],
        "What holds it back": [*limits_in_words(scenario)[0]],
        **{title: [figure] for title, figure in charts(scenario, router, seed, months).items()},
    }
    write_page(path, f"{scenario.name}, routed by {name}", sections)
