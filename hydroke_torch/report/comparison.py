"""Runs side by side: the sentences, the tables and the figures."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from hydroke_torch.report import tables
from hydroke_torch.report.law_section import law_names
from hydroke_torch.report.river_plots import typical_year
from hydroke_torch.report.store_section import NOT_PASSED, draw_effect
from hydroke_torch.report.style import (
    BLACK,
    BLUE,
    GREY,
    Answer,
    Plot,
    blank,
    colour_of,
    date_axis,
    label_bar,
    listed,
    store_name,
    store_title,
    unit_label,
)
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.stores.wording import millimetres
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, LEARNED


def answers(run: Comparison) -> list[Answer]:
    found = [Answer("Which fits better?", "", " ".join(_fits(run)))]
    if run.verdicts is not None:
        found.append(
            Answer(
                "Which stores does each network act on?",
                "",
                " ".join(_what_each_learned(run.verdicts, run.runs)),
            )
        )
    if run.fitness is not None:
        laws = (f"{row.model} {_breaks(row)}." for row in run.fitness.itertuples())
        found.append(Answer("Which laws of water does each break?", "", " ".join(laws)))
    return found


def given_past_flow(run: Comparison) -> list[str]:
    return [] if run.fitness is None else run.fitness["model"][run.fitness["given_past_flow"]].tolist()


def _of_unknown_task(run: Comparison) -> list[str]:
    """The networks that are not known to take past flow, nor to do without."""
    if "nse_on_weather" not in run.runs:  # a comparison of studies alone, saved by release 0.2.0
        return []
    names = run.runs["run"][(run.runs["seeds"] > 0) & run.runs["nse_on_weather"].isna()]
    return [name for name in names if name not in given_past_flow(run)]


def _fits(run: Comparison) -> list[str]:
    """A run is set against the first that has the same task, with past flow or without, unless no two do."""
    described, scores = run.runs.set_index("run"), run.differences.query("score == 'nse'")
    ahead, unknown = given_past_flow(run), _of_unknown_task(run)
    each = listed(f"{tables.number(row.nse, 3)} for {row.model}" for row in run.metrics.itertuples())
    sentences = [f"The NSE is {each}."]
    if ahead:
        verb = "is" if len(ahead) == 1 else "are"
        sentences.append(f"{listed(ahead)} {verb} given yesterday's flow, which makes the task easier.")
    alone = described.reindex(index=ahead, columns=["nse_on_weather"])["nse_on_weather"].dropna()
    if len(alone):
        each = listed(f"{tables.number(nse, 3)} for {name}" for name, nse in alone.items())
        sentences.append(f"On weather alone, the median over its seeds and own test years is {each}.")
    if unknown:
        sentences.append(
            f"{listed(unknown)} could not be run on weather alone, and so may be given past flow."
        )
    pairs = scores[scores["first"].isin(described.index) & scores["second"].isin(described.index)]
    known = pairs[~pairs["first"].isin(unknown) & ~pairs["second"].isin(unknown)]
    fair = known[known["first"].isin(ahead) == known["second"].isin(ahead)]
    for row in (fair if len(fair) else pairs).drop_duplicates("second").itertuples():
        first, figures = row.first, f"NSE {row.difference:+z.3f}"
        if pd.isna(row.low):
            sentences.append(f"{row.second} differs from {first} by {figures}, on too few years to say more.")
            continue
        finding = "cannot be told from"
        if row.clear:
            finding = "fits better than" if row.difference > 0 else "fits worse than"
        sentences.append(
            f"{row.second} {finding} {first} ({figures}, 90% interval {row.low:+z.3f} to {row.high:+z.3f})."
        )
        if row.clear and _seeds_overlap(described.loc[[first, row.second]]):
            sentences[-1] += " Other seeds could reverse that."
    return sentences


def _breaks(row: Any) -> str:
    """Of a row of `fitness`."""
    if not row.laws_tested:
        return "was not checked"
    broken = row.broken_laws.split()
    return f"breaks {len(broken) or 'none'} of {row.laws_tested}" + (
        f": {law_names(row.broken_laws)}" if broken else ""
    )


def _seeds_overlap(runs: pd.DataFrame) -> bool:
    return (runs["seeds"] > 0).all() and runs["worst_seed_nse"].max() <= runs["best_seed_nse"].min()


def _what_each_learned(verdicts: pd.DataFrame, runs: pd.DataFrame) -> list[str]:
    sentences = []
    for name, rows in verdicts.drop_duplicates(["run", "component"]).groupby("run", sort=False):
        learned = [
            store_name(row.component) + (" (a close call)" if row.marginal else "")
            for row in rows[rows["verdict"] == LEARNED].itertuples()
        ]
        if rows["verdict"].eq(BUILT_IN).any():
            sentences.append(f"{name} has its stores built in, which is no evidence about the river.")
        elif learned:
            single = ", in its one seed" if runs["seeds"][runs["run"] == name].eq(1).any() else ""
            sentences.append(f"{name} has learned {listed(learned)}{single}.")
        elif rows["effect"].notna().any():
            sentences.append(f"For {name}, no store was shown.")
        else:
            sentences.append(f"For {name}, no store could be tested.")
    return sentences


def runs(run: Comparison) -> pd.DataFrame:
    table = run.runs.reindex(columns=["run", "model", "inputs", "train", "worst_seed_nse", "best_seed_nse"])
    worst, best = table["worst_seed_nse"], table["best_seed_nse"]
    seeds = tables.numbers(worst, 3) + " to " + tables.numbers(best, 3)
    return pd.DataFrame(
        {
            "Run": table["run"],
            "Model": table["model"],
            "Inputs": table["inputs"],
            "Trained on": table["train"].str.replace(":", " to "),
            "Test NSE, worst to best seed": seeds.where(best > worst, "–"),
        }
    )


def skill(run: Comparison) -> pd.DataFrame:
    scores = tables.scores(run.metrics, run.flow_unit, run.flow_factor).drop(columns=tables.FINER_THRESHOLDS)
    return pd.concat([run.metrics["model"].rename("Model"), scores], axis=1)


def short_skill(run: Comparison) -> pd.DataFrame:
    return skill(run).drop(columns=tables.BEYOND_A_TERMINAL)


def differences(run: Comparison) -> pd.DataFrame:
    columns = {}
    for score, title, digits in (("nse", "NSE", 3), ("kge", "KGE", 3), ("bias", "Bias, points", 2)):
        rows = run.differences[run.differences["score"] == score].reset_index(drop=True)
        ends = " (" + tables.signed(rows["low"], digits) + " to " + tables.signed(rows["high"], digits) + ")"
        columns[title] = tables.signed(rows["difference"], digits) + ends.where(rows["low"].notna(), "")
        columns[title] += rows["clear"].map({True: " *", False: ""})
    return pd.DataFrame({"Model": rows["second"], "Minus": rows["first"], **columns})


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    labels = table["run"]
    if table["yardstick"].nunique() > 1:
        labels = labels + ", against " + table["yardstick"]
    return tables.verdict_grid(table, labels, "Run")


def answer_plot(run: Comparison) -> Plot:
    """A row for each run: its flow in a typical year, what it does with a storm, and the laws that it breaks."""
    year = run.series.asfreq("D").loc[typical_year(run.series["observed"])] * run.flow_factor
    has_stores = run.verdicts is not None and run.verdicts["effect"].notna().any()
    ratios = (3, 1.4, 0.8) if has_stores else (4.4, 0.8)
    figure, panels = blank(0.5 + 1.6 * len(run.runs), len(run.runs), len(ratios), width_ratios=ratios)
    nse, ahead = run.metrics.set_index("model")["nse"], given_past_flow(run)
    top = 1.05 * year[["observed", *run.runs["run"]]].max().max() or 1
    for (flow, *_, laws), row in zip(panels, run.runs.itertuples(), strict=True):
        flow.plot(year["observed"], color=BLACK, linewidth=1.3)
        flow.plot(year[row.run], color=_colour(row), linewidth=0.9)
        name = row.run if row.model in row.run else f"{row.run[:24]} ({row.model[:30]})"
        given = ", given yesterday's flow" if row.run in ahead else ""
        flow.set_title(f"{name[:56]}{given}: NSE {tables.number(nse[row.run], 3)}", weight="bold")
        flow.set(ylabel=unit_label(run.flow_unit), ylim=(0, top), xmargin=0)
        date_axis(flow)
        laws.set_axis_off()
        if run.fitness is not None:
            fitness = next(run.fitness[run.fitness["model"] == row.run].itertuples())
            laws.text(0, 1, _laws_in_lines(fitness), va="top")
    keys = {"Observed": BLACK} | {
        "Network" if row.seeds else row.model: _colour(row) for row in run.runs.itertuples()
    }
    handles = [Line2D([], [], color=colour, linewidth=2.5, label=label) for label, colour in keys.items()]
    figure.legend(handles=handles, ncols=len(keys), loc="outside lower left")
    panels[0, -1].set_title("Laws of water" if run.fitness is not None else "")
    reading = "On the left is a test year of typical flow. The NSE is that of all the test days."
    if run.verdicts is not None and has_stores:
        verdicts = run.verdicts.drop_duplicates(["run", "component"])
        for axes, row in zip(panels[:, 1], run.runs.itertuples(), strict=True):
            if row.seeds:
                _draw_stores(axes, verdicts, row.run)
            else:
                axes.set_axis_off()
        sizes = verdicts["storm_mm"].dropna().round().unique()
        panels[0, 1].set_title(
            f"Stores, mm of a {sizes[0]:.0f} mm storm" if len(sizes) == 1 else "Stores, mm of a storm"
        )
        reading += (
            " A bar is the part of a storm that behaves as it would in that store, with its 90% interval."
        )
    return Plot(figure, "The runs side by side", reading)


def _colour(row: Any) -> str:
    """Of a row of `runs`."""
    return BLUE if row.seeds else colour_of(row.model)


def _laws_in_lines(fitness: Any) -> str:
    if not fitness.laws_tested:
        return "Not checked"
    broken = fitness.broken_laws.split()
    count = f"Breaks {len(broken) or 'none'} of {fitness.laws_tested}{':' if broken else ''}"
    return "\n".join([count, *map(law_names, broken)])


def _draw_stores(axes: Any, verdicts: pd.DataFrame, run: str) -> None:
    """One run's effects, on the scale of all."""
    tested = verdicts[verdicts["run"] == run].dropna(subset="effect").set_index("component")
    for place, component in enumerate(STORE_OF):
        label, end, colour = "not tested", 0, GREY
        if component in tested.index:
            row = tested.loc[component]
            passes, size = row["verdict"] in (LEARNED, BUILT_IN), row["storm_mm"]
            draw_effect(axes, place, tuple(size * row[["effect", "effect_low", "effect_high"]]), BLUE, passes)
            label = f"{millimetres(row['effect'], size)}, {row['verdict'] if passes else NOT_PASSED}"
            end, colour = max(size * row["effect_high"], 0), BLACK
        label_bar(axes, label, end, place, colour)
    low, high = (verdicts[end] * verdicts["storm_mm"] for end in ("effect_low", "effect_high"))
    axes.set_yticks(range(len(STORE_OF)), list(map(store_title, STORE_OF)))
    axes.set(ylim=(len(STORE_OF) - 0.5, -0.5), xlim=(min(1.2 * low.min(), 0), 1.7 * max(high.max(), 1)))
