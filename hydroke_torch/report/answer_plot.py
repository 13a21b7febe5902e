"""The one figure that goes with a report's four answers, with a panel for each."""

from typing import Any

from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.report import law_section, river_plots, store_section, verdict_plots
from hydroke_torch.report.answer import model_title
from hydroke_torch.report.style import BLACK, BLUE, GREY, Margins, Plot, blank, colour_of, label_bar
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Judged, examination_in
from hydroke_torch.stores.wording import STORE_TITLES, millimetres
from hydroke_torch.verdict.rules import UNDETERMINED


def answer_plot(run: Judged) -> Plot:
    """Each panel's drawing returns how to read it."""
    found = examination_in(run)
    figure, panels = blank(5.7, 2, 2, margins=Margins(left=0.9, right=0.25, top=0.62, across=1.3, down=0.85))
    fit, neurons, stores, laws = panels.flat
    readings = [_fit(fit, run), _neurons(neurons, found), _stores(stores, found), _laws(laws, found)]
    given_past_flow = ", given past flow" if run.takes_past_flow else ""
    titles = (f"(a) The fit{given_past_flow}", "(b) The neurons", "(c) The stores", "(d) The laws of water")
    for axes, title in zip(panels.flat, titles, strict=True):
        axes.set_title(title, weight="bold")
    names = ["Observed" if fit.lines else None, "Network", model_title(run)]
    keys: list[Any] = [
        Line2D([], [], color=colour_of(name), linewidth=2.5, label=name) for name in names if name
    ]
    if found.findings.controls is not None and neurons.lines:
        keys.append(Patch(color=GREY, alpha=0.6, label="Untrained networks"))
    figure.legend(handles=keys, ncols=len(keys), loc="outside upper center")
    reading = " ".join(f"({letter}) {text}" for letter, text in zip("abcd", readings, strict=True) if text)
    return Plot(figure, "The answer", reading)


def _left_blank(axes: Any, why: str) -> str:
    axes.set_axis_off()
    axes.text(0.5, 0.5, why, ha="center", va="center", color=GREY, fontsize="large")
    return ""


def _fit(axes: Any, run: Judged) -> str:
    if run.series is None:
        return _left_blank(axes, "Not scored")
    river_plots.draw_flows(axes, run, river_plots.close_up(run))
    return "A test year of typical flow."


def _neurons(axes: Any, found: Examination) -> str:
    judged = found.verdicts[found.verdicts["probe_verdict"] != UNDETERMINED].head(
        verdict_plots.MOST_COMPONENTS
    )
    if judged.empty:
        return _left_blank(axes, "Could not be judged")
    verdict_plots.draw_against_controls(axes, found.findings, judged, "r2")
    reading = (
        "How much of each component can be read from all the neurons together, with a dot for each seed."
    )
    if found.findings.controls is not None:
        reading += (
            " At least nine in ten untrained networks lie on the grey bar. A filled dot clearly beats them."
        )
    return reading


def _stores(axes: Any, found: Examination) -> str:
    if found.stores is None or found.stores.table["present"].isna().all():
        return _left_blank(axes, "Not tested")
    table, size, titles = found.stores.table, found.stores.storm_mm, store_section.titles(found.stores)
    word = store_section.word_of(found)
    table = table[table["model"].isin(list(titles)[:2])]
    for row in table.itertuples():
        place = list(STORE_TITLES).index(row.store) + (-0.18 if row.model == NETWORK else 0.18)
        label, end, colour = "not tested", 0, colour_of(titles[row.model])
        if row.seeds_tested:
            store_section.draw_effect(
                axes, place, (size * row.effect, size * row.low, size * row.high), colour, row.present
            )
            label, end = (
                f"{millimetres(row.effect, size)} mm, {store_section.status(row, word)}",
                max(size * row.high, 0),
            )
        label = label if row.model != NETWORK or row.seeds_tested else "network not tested"
        label_bar(axes, label, end, place, BLUE if row.model == NETWORK else BLACK)
    axes.set_yticks(range(len(STORE_TITLES)), list(STORE_TITLES.values()))
    limits = min(1.2 * size * table["low"].min(), 0), 1.6 * size * max(table["high"].max(), 0.05)
    axes.set(
        ylim=(len(STORE_TITLES) - 0.5, -0.5),
        xlim=limits,
        xlabel=f"Effect, mm of an added storm of {size:.0f} mm",
    )
    return "The part of a storm that behaves as in each store, with its 90% interval. An open bar fails its test."


def _laws(axes: Any, found: Examination) -> str:
    if found.laws is None:
        return _left_blank(axes, "Not checked")
    rows = found.laws.table[found.laws.table["model"] == NETWORK]
    if rows["holds"].isna().all():
        return _left_blank(axes, "Not tested")
    for place, row in enumerate(rows.itertuples()):
        status = law_section.status(row)
        share = 0 if status == "not tested" else row.broken
        axes.barh(place, share, 0.6, color=BLUE, alpha=1 if status == "broken" else 0.4)
        label_bar(axes, law_section.outcome(row), share, place, GREY if status == "not tested" else BLACK)
    axes.set_yticks(range(len(rows)), [law_section.TITLES[law] for law in rows["law"]])
    axes.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, 1.45), xlabel="Trials in which the network breaks it")
    return "A law holds if under 5% of the trials break it."
