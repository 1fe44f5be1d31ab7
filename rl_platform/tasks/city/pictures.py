"""A district's load and charge over a week."""

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from citylearn_env import Dataset, DistrictSettings, MakeAct, Split, play
from rl_platform.reports.pages import as_text

WEEK_HOURS = 168
MOST_BUILDINGS = 12  # with a line each; more get their mean


def week_picture(dataset: Dataset, settings: DistrictSettings, make_act: MakeAct) -> go.Figure:
    """Chart the load and charge over the first week of held-out data, or else of training data."""
    split: Split = "test" if settings.holds_out else "train"
    hours = min(WEEK_HOURS, settings.score_hours or WEEK_HOURS)
    rollout = play(dataset, settings.model_copy(update={"score_hours": hours}), make_act, split)
    flows, names = rollout.flows, rollout.districts.building_names
    days = [step * dataset.step_hours / 24 for step in range(len(flows))]

    figure = make_subplots(rows=2, shared_xaxes=True, vertical_spacing=0.05)
    for name, field, colour in (
        ("no battery", "idle_net", "#9aa5b1"),
        ("learned", "net", "#0072B2"),
    ):
        load_kw = flows[field].sum(axis=1) / dataset.step_hours
        figure.add_scatter(x=days, y=load_kw, name=name, line_color=colour, row=1, col=1)
    charges = dict(zip(names, flows["soc"].T, strict=True))
    if len(names) > MOST_BUILDINGS:
        charges = {"mean of the buildings": flows["soc"].mean(axis=1)}
    for name, charge in charges.items():
        figure.add_scatter(x=days, y=charge, name=as_text(name), line_width=1, row=2, col=1)
    return figure.update_layout(
        template="plotly_white",
        height=520,
        margin={"l": 10, "r": 10, "t": 30, "b": 50},
        xaxis2_title="days",
        yaxis_title="district's net load, kW",
        yaxis2={"title": "charge", "tickformat": ".0%"},
    )
