from browser import open_page  # noqa: F401
from rail_env import load_scenario
from rail_scenarios import MONDAY
from rl_platform.tasks.rail.pages.report import write_rail_page
from rl_platform.tasks.rail.routers.registry import RULES

NAME = "</script><a href='#'>R&amp;D</a>"


def test_the_page_draws_every_picture_and_names_stay_text(open_page, tmp_path):  # noqa: F811
    text = MONDAY.read_text("utf-8").replace("Veredas", f'"{NAME}"').replace("harvest", f'"{NAME}"')
    (tmp_path / "odd.yaml").write_text(text, "utf-8")
    scenario = load_scenario(tmp_path / "odd.yaml")
    write_rail_page(scenario, "a rule", RULES["earliest"](scenario), 20, 0, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")

    assert page.inner_text("h1") == f"{NAME}, routed by a rule"
    assert page.locator("section a[href='#'], svg a").count() == 0
    figures = page.locator(".figure").all()
    assert len(figures) == 7
    assert all(figure.locator(".point, .js-line, image").count() for figure in figures)
    labels = page.locator(".ytick").all_text_contents()
    assert sum(NAME in label for label in labels) == 7  # two flows twice, and the terminal thrice
    assert "waiting" in page.locator(".legendtext").all_text_contents()
