"""`rlp rail`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rl_platform.cli.options import Force, Json
from rl_platform.cli.rail_options import (
    Changes,
    Effort,
    Episodes,
    FirstSeed,
    Follow,
    PlanFile,
    Refit,
    RouterName,
    Source,
    Target,
)
from rl_platform.core.errors import UserError
from rl_platform.core.files import is_page, refuse_overwrite

app = typer.Typer(help="Simulate, compare and plan on rail scenarios.", no_args_is_help=True)


def _show(text: object, figures: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(figures, default=lambda moment: moment.isoformat()) if as_json else text)


@app.command()
def dispatch(
    source: Source,
    changes: Changes = None,
    router_name: RouterName = "tuned",
    previous: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Yesterday's plan, whose orders are kept where they can be."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="TONNES",
            help="What a change to one of those orders must gain.",
            show_default="a quarter of a trainload",
        ),
    ] = None,
    plan: PlanFile = None,
    episodes: Annotated[
        int, typer.Option(min=1, max=2000, help="Disturbed months behind P10 and P90.")
    ] = 100,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    refit: Refit = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Give each train its next order and the reason, going on from the scenario's state."""
    from rl_platform.apps.rail.planning import orders, workbook
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.dispatch import make_dispatch

    workbook.check_plan_path(plan, source, force)
    case = open_case(source, router_name, changes, effort, refit, gives_orders=True)
    result = make_dispatch(case, episodes, seed, previous, threshold, every_trip=bool(plan))
    if plan:
        workbook.write_plan(plan, case, result.plan, result.outlook, result)
    _show(orders.dispatch_text(result), orders.dispatch_data(result), as_json)


@app.command()
def roll(
    source: Source,
    target: Target,
    changes: Changes = None,
    to: Annotated[
        str, typer.Option(metavar="TIME", help="Such as '2026-03-10 06:00', or 12h or 2d from now.")
    ] = "24h",
    follow: Follow = None,
    router_name: RouterName = "tuned",
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    force: Force = False,
) -> None:
    """Roll the state forward to a later time and save it, so that only surprises need typing."""
    from rl_platform.apps.rail import files
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.roll import roll_forward

    files.check_target(target, force, source)
    case = open_case(source, router_name, changes, effort, gives_orders=True)
    rolled = roll_forward(case, to, follow, seed)
    files.store_scenario(rolled, target, like=source)
    now = rolled.moment_of(rolled.now_h)
    print(f"Wrote {target}, as of {now:%A %d %B %Y, %H:%M} if nothing has gone wrong.")


@app.command()
def report(
    source: Source,
    changes: Changes = None,
    router_name: RouterName = "tuned",
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page.")] = Path("rail.html"),
    follow: Follow = None,
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    refit: Refit = False,
    force: Force = False,
) -> None:
    """Write the plan's page: tonnes against demand, shortfalls, limits, orders and charts."""
    from rl_platform.apps.rail.pages.report import write_rail_page
    from rl_platform.apps.rail.planning.case import open_case

    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out: give '{out}' the ending .html.")
    refuse_overwrite(out, force, is_page)
    case = open_case(source, router_name, changes, effort, refit, gives_orders=True)
    write_rail_page(case, episodes or case.base_router.usual_months, seed, out, follow)
    print(f"Wrote {out}.")


@app.command()
def options(
    source: Source,
    option: Annotated[
        list[str],
        typer.Option(
            metavar='"KEY=VALUE ..."', help="One option, of one or more changes; repeat it."
        ),
    ],
    changes: Changes = None,
    router_name: RouterName = "tuned",
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    refit: Refit = False,
    as_json: Json = False,
) -> None:
    """Rank several what-ifs by what each gains over the scenario, on the same months."""
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.options import compare_options

    case = open_case(source, router_name, changes, effort, refit)
    _show(*compare_options(case, option, episodes or case.router.usual_months, seed), as_json)


@app.command()
def limits(
    source: Source,
    changes: Changes = None,
    router_name: RouterName = "tuned",
    episodes: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help="Months to play.", show_default="12 to 200, by size"),
    ] = None,
    seed: FirstSeed = 0,
    refit: Refit = False,
    as_json: Json = False,
) -> None:
    """Say what one more train, slot or passing loop, or more stock or demand, would add."""
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.limits import limits_in_words

    case = open_case(source, router_name, changes, refit=refit)
    _show(*limits_in_words(case, episodes, seed), as_json)


@app.command()
def fleet(
    source: Source,
    changes: Changes = None,
    router_name: RouterName = "tuned",
    trains: Annotated[
        list[int] | None,
        typer.Option(help="A fleet size to try; repeat it.", show_default="60% to 140% of now"),
    ] = None,
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    refit: Refit = False,
    as_json: Json = False,
) -> None:
    """Play the same months with smaller and larger fleets."""
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.fleet import fleet_curve, usual_fleet_sizes

    case = open_case(source, router_name, changes, effort, refit)
    sizes = trains or usual_fleet_sizes(case.scenario)
    _show(*fleet_curve(case, sizes, episodes or case.router.usual_months, seed), as_json)


@app.command()
def simulate(
    source: Source,
    changes: Changes = None,
    router_name: RouterName = "tuned",
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    calm: Annotated[bool, typer.Option("--calm", help="One month with no disturbances.")] = False,
    plan: PlanFile = None,
    effort: Effort = 1.0,
    refit: Refit = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Play months with one router, and report what each flow delivers."""
    from rl_platform.apps.rail.planning import simulation, workbook
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.apps.rail.planning.months import play_months
    from rl_platform.apps.rail.planning.plan import make_plan

    workbook.check_plan_path(plan, source, force)
    case = open_case(source, router_name, changes, effort, refit, gives_orders=bool(plan))
    episodes = episodes or (1 if calm else case.router.usual_months)
    months = play_months(case.scenario, case.router, episodes, seed, calm)
    if plan:
        trips = make_plan(case.scenario, case.router, seed, calm)
        workbook.write_plan(plan, case, trips, months)
    _show(*simulation.months_in_tables(case, months, seed, calm), as_json)


@app.command()
def compare(
    source: Source,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN|lookahead[:BASE]|SCENARIO|KEY=VALUE]...",
            help="Routers to set beside the rules, or other railways to set beside this one, and "
            "changes to the scenario.",
        ),
    ] = None,
    router_name: Annotated[
        str | None,
        typer.Option(
            "--router", metavar="NAME|RUN", help="For comparing railways.", show_default="tuned"
        ),
    ] = None,
    episodes: Episodes = None,
    seed: FirstSeed = 0,
    effort: Effort = 1.0,
    refit: Refit = False,
    as_json: Json = False,
) -> None:
    """Play the same months with every rule and the given routers, or on several railways."""
    from rl_platform.apps.rail import files
    from rl_platform.apps.rail.overrides import apply_overrides
    from rl_platform.apps.rail.planning import comparison
    from rl_platform.apps.rail.planning.case import open_case
    from rl_platform.tasks.rail.scenarios import open_scenario

    changes = [each for each in arguments or [] if files.is_override(each)]
    railways = [each for each in arguments or [] if each not in changes and files.is_scenario(each)]
    names = [each for each in arguments or [] if each not in (*changes, *railways)]
    names += [router_name] if router_name else []
    if not railways:
        case = open_case(source, "tuned", changes, effort, refit)
        _show(*comparison.compare_routers(case, names, episodes, seed), as_json)
        return
    if len(names) > 1:
        raise UserError(f"Railways are compared with one router. Keep one of: {', '.join(names)}.")
    case = open_case(source, names[0] if names else "tuned", changes, effort, refit)
    others = [apply_overrides(open_scenario(each), changes) for each in railways]
    episodes = episodes or case.router.usual_months
    _show(*comparison.compare_railways(case, [source, *railways], others, episodes, seed), as_json)


@app.command()
def convert(source: Source, target: Target, changes: Changes = None, force: Force = False) -> None:
    """Check a scenario and write it in another format. A shipped one makes a good template."""
    from rl_platform.apps.rail import files
    from rl_platform.apps.rail.overrides import apply_overrides
    from rl_platform.tasks.rail.scenarios import open_scenario

    files.check_target(target, force, source)
    files.store_scenario(apply_overrides(open_scenario(source), changes or []), target, like=source)
    print(f"Wrote {target}.")


@app.command()
def generate(
    kind: Annotated[
        Literal["corridor", "harvest", "long-line", "large", "tiny", "single-track", "mixed"],
        typer.Argument(help="The kind to make."),
    ],
    target: Target,
    seed: Annotated[int, typer.Option(min=0, help="Each seed makes another railway.")] = 0,
    force: Force = False,
) -> None:
    """Write a new scenario like a shipped one, with its own layout, rates, demand and fleet."""
    from rl_platform.apps.rail import files

    files.check_target(target, force)
    files.store_generated(kind, seed, target)
    print(f"Wrote {target}.")
