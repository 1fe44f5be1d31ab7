"""`rlp rail`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rl_platform.cli.options import Json
from rl_platform.cli.rail_options import (
    Changes,
    Effort,
    Episodes,
    FirstSeed,
    PlanFile,
    RouterName,
    Source,
    Target,
)
from rl_platform.core.errors import UserError

app = typer.Typer(help="Simulate, compare and plan on rail scenarios.", no_args_is_help=True)


def _show(text: object, figures: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(figures, default=lambda moment: moment.isoformat()) if as_json else text)


@app.command()
def simulate(
    source: Source,
    router_name: RouterName,
    changes: Changes = None,
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    calm: Annotated[bool, typer.Option("--calm", help="One month with no disturbances.")] = False,
    plan: PlanFile = None,
    effort: Effort = 1.0,
    as_json: Json = False,
) -> None:
    """Play months with one router, and report what each flow delivers."""
    from rl_platform.tasks.rail import scenarios
    from rl_platform.tasks.rail.planning import simulation
    from rl_platform.tasks.rail.planning.plan import check_plan_path, make_plan, write_plan
    from rl_platform.tasks.rail.routers import registry

    check_plan_path(plan, source)
    scenario = scenarios.open_scenario(source, changes)
    router = registry.open_router(router_name, scenario, effort)
    if plan:
        write_plan(scenario, make_plan(scenario, router, seed, calm), plan)
    episodes = episodes or (1 if calm else router.usual_months)
    _show(*simulation.simulate(scenario, router_name, router, episodes, seed, calm), as_json)


@app.command()
def compare(
    source: Source,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN|lookahead[:BASE]|KEY=VALUE]...",
            help="Routers to set beside the rules, and changes to the scenario.",
        ),
    ] = None,
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    as_json: Json = False,
) -> None:
    """Play the same months with every rule and the given routers, and say which won."""
    from rl_platform.tasks.rail import scenarios
    from rl_platform.tasks.rail.planning import comparison
    from rl_platform.tasks.rail.routers import registry
    from rl_platform.tasks.rail.routers.base import Router

    changes = [each for each in arguments or [] if registry.is_change(each)]
    names = [each for each in arguments or [] if each not in (*changes, *registry.RULES)]
    scenario = scenarios.open_scenario(source, changes)
    entrants = {name: registry.open_router(name, scenario, effort) for name in names}
    episodes = episodes or min(
        (router.usual_months for router in entrants.values()), default=Router.usual_months
    )
    _show(*comparison.compare(scenario, entrants, episodes, seed), as_json)


@app.command()
def dispatch(
    source: Source,
    router_name: RouterName,
    changes: Changes = None,
    plan: PlanFile = None,
    episodes: Annotated[
        int, typer.Option(min=1, max=2000, help="Disturbed months behind P10 and P90.")
    ] = 100,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    as_json: Json = False,
) -> None:
    """Give each train its next order, going on from the scenario's state."""
    from rl_platform.tasks.rail import scenarios
    from rl_platform.tasks.rail.planning.dispatch import dispatch_plan, next_orders
    from rl_platform.tasks.rail.planning.plan import check_plan_path, write_plan
    from rl_platform.tasks.rail.routers import registry

    check_plan_path(plan, source)
    scenario = scenarios.open_scenario(source, changes)
    router = registry.open_router(router_name, scenario, effort)
    trips = dispatch_plan(scenario, router, episodes, seed)
    if plan:
        write_plan(scenario, trips, plan)
    _show(*next_orders(scenario, router_name, trips, episodes, seed), as_json)


@app.command()
def report(
    source: Source,
    router_name: RouterName,
    changes: Changes = None,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page.")] = Path("rail.html"),
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
) -> None:
    """Write a page that shows the month: trains, queues, stocks, deliveries and their spread."""
    from rl_platform.tasks.rail import scenarios
    from rl_platform.tasks.rail.pages.report import write_rail_page
    from rl_platform.tasks.rail.routers import registry

    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out: give '{out}' the ending .html.")
    scenario = scenarios.open_scenario(source, changes)
    router = registry.open_router(router_name, scenario, effort)
    write_rail_page(scenario, router_name, router, episodes or router.usual_months, seed, out)
    print(f"Wrote {out}.")


@app.command()
def limits(source: Source, changes: Changes = None, as_json: Json = False) -> None:
    """Say what one more train, terminal hour, or lot of stock or demand is worth."""
    from rl_platform.tasks.rail import scenarios
    from rl_platform.tasks.rail.planning import capacity

    sentences, figures = capacity.limits_in_words(scenarios.open_scenario(source, changes))
    _show("\n".join(sentences), figures, as_json)


@app.command()
def fleet(
    source: Source,
    router_name: RouterName,
    changes: Changes = None,
    trains: Annotated[
        list[int] | None,
        typer.Option(help="A fleet size to try; repeat it.", show_default="60% to 140% of now"),
    ] = None,
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    as_json: Json = False,
) -> None:
    """Play the same months with smaller and larger fleets."""
    from rl_platform.tasks.rail import scenarios
    from rl_platform.tasks.rail.planning import capacity
    from rl_platform.tasks.rail.routers import registry

    scenario = scenarios.open_scenario(source, changes)
    router = registry.open_router(router_name, scenario, effort)
    sizes = trains or capacity.usual_fleet_sizes(scenario)
    episodes = episodes or router.usual_months
    _show(*capacity.fleet_curve(scenario, router_name, router, sizes, episodes, seed), as_json)


@app.command()
def convert(source: Source, target: Target, changes: Changes = None) -> None:
    """Check a scenario and write it in another format. A shipped one makes a good template."""
    from rl_platform.tasks.rail import scenarios

    if Path(source).exists() and target.exists() and target.samefile(source):
        raise UserError(f"{target}: is the file being read. Give OUT another name.")
    scenarios.store_scenario(scenarios.open_scenario(source, changes), target)
    print(f"Wrote {target}.")


@app.command()
def generate(
    kind: Annotated[
        Literal["corridor", "harvest", "long-line", "large", "tiny", "single-track", "mixed"],
        typer.Argument(help="The kind to make."),
    ],
    target: Target,
    seed: Annotated[int, typer.Option(min=0, help="Each seed makes another railway.")] = 0,
) -> None:
    """Write a new scenario like a shipped one, with its own layout, rates, demand and fleet."""
    from rl_platform.tasks.rail import scenarios

    scenarios.store_generated(kind, seed, target)
    print(f"Wrote {target}.")
