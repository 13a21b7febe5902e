"""A report's section on the store experiments: its sentences, tables and figures, in millimetres of the storm."""

from typing import Any

import pandas as pd

from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.report.style import (
    BLACK,
    Margins,
    Plot,
    blank,
    capitalised,
    colour_of,
    date_axis,
    listed,
    name_of,
    store_name,
)
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.stores import Stores
from hydroke_torch.stores.experiments import WAIT_DAYS
from hydroke_torch.stores.rules import FLOORS
from hydroke_torch.stores.wording import (
    STORE_TITLES,
    behaviour,
    beside,
    caveat,
    far_from,
    millimetres,
    shortfall,
    span,
    uncertainty,
)
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, LEARNED

BEHAVIOURS = {
    "slow": "A storm still feeds the river weeks later.",
    "soil": "A storm yields more when the ground is wet.",
    "snow": "What falls in the cold waits for the thaw.",
}
NOT_PASSED = "not passed"
SHOWN_YEARS = 4
_RUNS = {
    "slow": ("With the storm", "Without it"),
    "soil": ("After another storm", "After 20 dry days"),
    "snow": ("Spring comes", "The cold goes on"),
}
_DAYS = {
    "slow": "Day; the storm falls on days 1 to 5",
    "soil": "Day; the storm falls on days 21 to 25",
    "snow": "Day; the storm falls on days 1 to 5 of 20 cold ones",
}


def titles(stores: Stores) -> dict[str, str]:
    return dict(zip(stores.models["model"], stores.models["title"], strict=True))


def tested(found: Examination) -> pd.DataFrame:
    """The verdicts on the stores that the network was tested for."""
    return found.verdicts[found.verdicts["effect"].notna()]


def word_of(found: Examination) -> str:
    """What a store that is present is called in this network."""
    return BUILT_IN if found.verdicts["verdict"].eq(BUILT_IN).any() else LEARNED


def status(row: Any, word: str = "present") -> str:
    """`word` is for a network's store that is present. One that is built in is so whatever its effect."""
    if pd.isna(row.present):
        return "not tested"
    word = word if row.model == NETWORK else "present"
    return word if row.present or word == BUILT_IN else NOT_PASSED


def detail(row: Any, storm_mm: float) -> str:
    """What stands beside the status in a table."""
    if pd.isna(row.present):
        return f"{capitalised(row.reason)}."
    sentences = [f"{millimetres(row.effect, storm_mm)} mm ({uncertainty(row, storm_mm)})."]
    if not row.present:
        sentences.append(f"{capitalised(shortfall(row, storm_mm))}.")
    if row.marginal:
        sentences.append("This is a close call.")
    return " ".join(sentences)


def floor(store: str, storm_mm: float) -> str:
    return millimetres(FLOORS[store], storm_mm)


def untested(rows: pd.DataFrame, who: str) -> list[str]:
    """For one model's rows, a sentence for each reason that some of its stores were not tested."""
    sentences = []
    for reason, same in rows[rows["present"].isna()].groupby("reason", sort=False):
        names = listed(map(store_name, same["store"]), "or")
        which = "any store" if len(same) == len(rows) else names
        sentences.append(f"{who} was not tested for {which}: {reason}.")
    return sentences


def opening(stores: Stores) -> list[str]:
    """The findings on the first model, which open the report of `check_stores`."""
    first = stores.models.iloc[0]
    rows = stores.table[stores.table["model"] == first["model"]]
    measured = rows.dropna(subset="present").itertuples()
    return [_finding(row, stores.storm_mm, "present") for row in measured] + untested(rows, first["title"])


def findings(found: Examination) -> list[str]:
    """What each storm did in the network, beside the water-balance model, and how far to trust that."""
    assert found.stores is not None
    stores, word, items = found.stores, word_of(found), []
    verdicts = {STORE_OF[row.component]: row for row in tested(found).itertuples()}
    model = stores.models["title"].iloc[1]
    for row in stores.table[stores.table["model"] == NETWORK].dropna(subset="present").itertuples():
        verdict = verdicts[row.store]
        sentences = [
            _finding(row, stores.storm_mm, word, beside(model, verdict.yardstick_effect, stores.storm_mm))
        ]
        if verdict.verdict == LEARNED:
            sentences += [far_from(verdict.reproduced, model), caveat(row.store, row.effect)]
        items.append(" ".join(filter(None, sentences)))
    return items


def caveats(found: Examination) -> list[str]:
    """What must be said wherever this network's stores are called learned."""
    learned = found.verdicts[found.verdicts["verdict"] == LEARNED]
    of_stores = (caveat(STORE_OF[row.component], row.effect) for row in learned.itertuples())
    of_the_design = found.description.cautions if found.description and len(tested(found)) else ()
    return [*filter(None, of_stores), *of_the_design]


def _finding(row: Any, storm_mm: float, word: str, in_the_model: str = "") -> str:
    result, measured = status(row, word), behaviour(row, storm_mm) + in_the_model
    if result == NOT_PASSED:
        measured += f". But {shortfall(row, storm_mm)}"
    elif row.marginal and result != BUILT_IN:
        result += ", but a close call"
    return f"{STORE_TITLES[row.store]}: {result}. {measured}."


def in_full(stores: Stores, word: str = "present") -> pd.DataFrame:
    """A row for each model and store."""
    size, names = stores.storm_mm, titles(stores)
    rows = []
    for row in stores.table.itertuples():
        figures = ["–"] * 3
        if row.seeds_tested:
            seeds = span(row.least, row.most, size) if row.seeds_tested > 1 else "–"
            figures = [millimetres(row.effect, size), span(row.low, row.high, size), seeds]
        rows.append((names[row.model], STORE_TITLES[row.store], result(row, word), *figures))
    headings = ["Model", "Store", "Result", f"Effect, mm of {size:.0f}", "90% interval", "Range over seeds"]
    return pd.DataFrame(rows, columns=headings)


def result(row: Any, word: str) -> str:
    found = status(row, word)
    return f"{found} (close call)" if row.marginal and found != BUILT_IN else found


def response_plot(stores: Stores, store: str, word: str = "present") -> Plot:
    """A panel for each model that was tested. Its curves and its figures are of the same seeds."""
    rows = stores.table[stores.table["store"] == store].dropna(subset="present")
    curves = stores.responses[stores.responses["store"] == store]
    margins = Margins(top=0.55, across=0.3)
    figure, panels = blank(2.9, 1, len(rows), margins=margins, sharex=True, sharey=True)
    for axes, row in zip(panels.flat, rows.itertuples(), strict=True):
        _draw_runs(axes, curves[curves["model"] == row.model], store, colour_of(titles(stores)[row.model]))
        title = (
            f"{titles(stores)[row.model]}: {status(row, word)}, {millimetres(row.effect, stores.storm_mm)} mm"
        )
        axes.set_title(f"{title}\n{_spread(row, stores.storm_mm)}", fontsize="medium")
        axes.set(xlabel=_DAYS[store] if len(rows) < 3 else "Day", xmargin=0)
    panels[0, 0].set_ylabel("Added flow, mm/day")
    reading = (
        f"The flow that a storm of {stores.storm_mm:.0f} mm adds in each model that was tested, as the mean over trials. "
        "The shaded area is the effect."
    )
    if rows["seeds_tested"].max() > 1:
        reading += " Thin lines are single seeds, and thick ones their mean."
    if store == "slow":
        tail = curves["added"][curves["day"] > WAIT_DAYS]
        top = max(2.5 * tail.abs().max(), 1e-3)
        panels[0, 0].set_ylim(min(1.2 * tail.min(), -0.04 * top), top)
        if curves.groupby(["model", "day"])["added"].mean().max() > top:
            reading += " The storm's own peak runs off the top."
    if store == "snow":  # room for the legend above a long thaw
        low, high = panels[0, 0].get_ylim()
        panels[0, 0].set_ylim(low, high + 0.3 * (high - low))
    if store == "soil":
        panels[0, 0].set_xlim(left=WAIT_DAYS - 2)
    return Plot(figure, f"{STORE_TITLES[store]}: the flow that a storm adds", reading)


def _spread(row: Any, storm_mm: float) -> str:
    interval = f"90%: {span(row.low, row.high, storm_mm)}"
    if row.seeds_tested == 1:
        return interval
    return f"{interval}; {row.seeds_tested} seeds: {span(row.least, row.most, storm_mm)}"


def _draw_runs(axes: Any, curves: pd.DataFrame, store: str, colour: str) -> None:
    seeds = curves.pivot(index="day", columns="seed", values="added")
    mean = curves.groupby("day")[["added", "compared"]].mean()
    if seeds.shape[1] > 1:
        axes.plot(seeds, color=colour, linewidth=0.5, alpha=0.45)
    counted = mean.loc[WAIT_DAYS + 1 :]
    axes.fill_between(
        counted.index, counted["added"], counted["compared"], color=colour, alpha=0.25, linewidth=0
    )
    axes.plot(mean["added"], color=colour, linewidth=1.8, label=_RUNS[store][0])
    axes.plot(mean["compared"], "--", color=BLACK, label=_RUNS[store][1])
    axes.legend(loc="upper right")


def draw_effect(
    axes: Any, place: float, depths: tuple[float, float, float], colour: str, passes: bool
) -> None:
    """A bar in mm, from an effect and the ends of its interval. It is open unless the store passes its test."""
    effect, low, high = depths
    axes.barh(place, effect, 0.3, color=colour if passes else "white", edgecolor=colour)
    axes.plot([low, high], [place, place], color=BLACK)


def estimate_plot(days: pd.DataFrame, component: str, model: str | None, unit: str, factor: float) -> Plot:
    """Without a `model`, the series was measured."""
    series = days.set_index("date")[["value", "estimate"]] * factor
    series = series.loc[: series.index[0] + pd.Timedelta(days=365 * SHOWN_YEARS)]
    step = series.index.diff().median()
    breaks = series.index[series.index.diff() > 3 * step] - step
    series = series.reindex(series.index.union(breaks))  # no line across a gap
    figure, panels = blank(2.2, margins=Margins(bottom=0.3))
    axes = panels[0, 0]
    axes.plot(series["estimate"], color=colour_of(NETWORK), label="Read from the neurons")
    label = f"{model}'s {name_of(component, capital=False)}" if model else name_of(component)
    axes.plot(series["value"], color=colour_of(model or "observed"), label=label[:40])
    axes.set(ylabel=unit, xmargin=0)
    date_axis(axes)
    axes.legend(handles=axes.lines[::-1], ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    return Plot(figure, f"{name_of(component)} beside what can be read from the neurons", "On test days.")
