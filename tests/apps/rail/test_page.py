from browser import open_page  # noqa: F401
from rail_env import load_scenario
from rail_scenarios import MONDAY, flow, shuttle
from rl_platform.apps.rail.pages.report import write_rail_page
from rl_platform.apps.rail.pages.time_distance import time_distance
from rl_platform.apps.rail.planning.case import open_case
from rl_platform.apps.rail.planning.plan import make_plan
from rl_platform.apps.rail.planning.timeline import Timeline
from rl_platform.tasks.rail.routers.registry import RULES

NAME = "</script><a href='#'>R&amp;D</a>"


def test_the_page_opens_with_the_answer_and_names_stay_text(open_page, tmp_path):  # noqa: F811
    text = MONDAY.read_text("utf-8").replace("Veredas", f'"{NAME}"').replace("harvest", f'"{NAME}"')
    (tmp_path / "odd.yaml").write_text(text, "utf-8")
    case = open_case(load_scenario(tmp_path / "odd.yaml"), "earliest")
    write_rail_page(case, 12, 0, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")

    assert page.inner_text("h1") == NAME
    assert "of 816,000 t wanted" in page.inner_text("#section-1 .tiles")
    assert page.locator("section a[href='#'], svg a").count() == 0
    figures = page.locator(".figure").all()
    assert len(figures) == 8
    assert all(figure.locator(".point, .js-line, image").count() for figure in figures)
    assert any(NAME in label for label in page.locator(".ytick").all_text_contents())

    gantt = figures[3]
    assert "running loaded" in gantt.locator(".legendtext").all_text_contents()
    gantt.get_by_text("Colour by flow").click(force=True)
    gantt.locator(".legendtext", has_text="1. Chapada").wait_for()
    assert gantt.locator(".legendtext").count() == len(case.scenario.flows)


def chart_of(link, **changes):
    links = [{"from": "Quay", "to": "Pit", "loaded_h": 6, "empty_h": 2} | link]
    scenario = shuttle(links=links, **changes)
    plan = make_plan(scenario, RULES["earliest"](scenario), 0, calm=True)
    traces = time_distance(Timeline(scenario, plan)).data
    return {
        each.name.split(":")[0]: [
            (round(24 * x, 1), y) for x, y in zip(each.x, each.y, strict=True) if y == y
        ]
        for each in traces
    }


def test_a_train_runs_from_the_port_to_the_mine_and_back():
    chart = chart_of({}, flows=[flow(demand_t=100)])
    assert chart == {"empty": [(0, 6), (2, 0)], "loaded": [(3, 0), (9, 6)]}


def test_a_meet_is_marked_at_the_loop_where_a_train_waits():
    # The first train holds the mine's section from hour 3 to 6. The second is at the loop by 4.
    fleet = [{"capacity_t": 100}, {"capacity_t": 100, "available_h": 3}]
    chart = chart_of({"loops": 1}, fleet=fleet, flows=[flow(demand_t=200)])
    assert chart["empty"][-4:] == [(3, 6), (4, 3), (6, 3), (7, 0)]
    assert chart["a meet"] == [(6, 3)]
