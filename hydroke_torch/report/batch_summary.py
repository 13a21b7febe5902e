"""The summary page of a batch, drawn from its summary tables alone."""

from urllib.parse import quote

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from hydroke_torch.basin.climate import SNOWY, basins_by_climate
from hydroke_torch.laws.rules import LAWS
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.models.registry import MODELS
from hydroke_torch.report.captions import ONE_SEED
from hydroke_torch.report.law_section import TITLES
from hydroke_torch.report.neuron_section import PAPER_BEST_R
from hydroke_torch.report.page import embedded, render
from hydroke_torch.report.style import (
    LOWEST_DRAWN,
    Answer,
    Plot,
    blank,
    colour_of,
    label_skill_axes,
    listed,
    name_of,
    store_name,
    store_title,
    styled,
)
from hydroke_torch.report.tables import number, numbers, signed
from hydroke_torch.results.settings import Settings
from hydroke_torch.stores.rules import LEAST_NSE
from hydroke_torch.stores.wording import USUAL_FALSE_SLOW, caveat
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, LEARNED, UNDETERMINED, VERDICTS

_VERDICT_COLOURS = dict(
    zip(VERDICTS[::-1], ("#cdbbe6", "#6cc9a8", "#a9d3ee", "#ffd573", "#e3a488", "#dde2e8"), strict=True)
)
_LAW_ROWS = [*TITLES.values(), "Median test NSE and bias, on weather alone"]


def summary_page(
    summary: pd.DataFrame,
    pooled: pd.DataFrame,
    cells: pd.DataFrame | None,
    title: str,
    description: str,
    settings: Settings,
    notes: tuple[str, ...],
    unreported: set[str],
) -> str:
    finished = summary[summary["status"] == "finished"]
    failed = summary[summary["status"] == "failed"]
    with styled():
        plots = [embedded(draw(finished)) for draw in (_verdict_plot, _skill_plot) if len(finished)]
    return render(
        "summary.html",
        title=title,
        answers=answers(pooled, finished, settings),
        findings=store_findings(pooled, finished),
        description=description,
        settings=settings,
        effects=effect_table(pooled, finished) if len(pooled) else None,
        cells=None if cells is None else cell_table(cells),
        laws_by_climate=laws_by_climate(finished) if settings.laws else None,
        notes=notes,
        unreported=unreported,
        plots=plots,
        finished=finished.assign(link=[f"{quote(folder)}/report.html" for folder in finished["folder"]]),
        failed=failed[["name", "reason"]].set_axis(["Basin", "Reason"], axis=1),
        components=_judged(finished),
        open_verdicts=_reasons(finished, "undetermined_because"),
        untested=_reasons(finished, "untested_because"),
        verdicts=verdict_table(finished),
        skill=median_skill_table(finished),
        laws=law_table(finished),
        yardstick=MODELS[settings.model[0]],
        agreement=agreement_table(finished, settings.model) if len(settings.model) > 1 else None,
    )


def answers(pooled: pd.DataFrame, finished: pd.DataFrame, settings: Settings) -> list[Answer]:
    """A report's four questions, over all the basins."""
    if finished.empty:
        return []
    model = MODELS[settings.model[0]]
    as_in_the_paper = ", as the paper found" if model.title == "AWBM" else ""
    texts = {
        "Do the networks fit?": _fit(finished, model.name, model.title),
        f"Do their neurons follow {model.title}'s components{as_in_the_paper}, and more than untrained ones do?": _neurons(
            finished, settings
        ),
        "Which stores do they act on?": _stores(pooled, finished),
        "Which laws of water do they break?": _laws(finished),
    }
    return [Answer(question, "", " ".join(sentences)) for question, sentences in texts.items()]


def _median(basins: pd.DataFrame, column: str) -> float:
    return basins[column].astype(float).median()


def _fit(finished: pd.DataFrame, model: str, title: str) -> list[str]:
    nse, alone = _median(finished, "network_nse"), _median(finished, "network_nse_on_weather")
    own, peer = (
        f"NSE on the test years is {number(nse, 3)} (1 is perfect)",
        number(_median(finished, f"{model}_nse"), 3),
    )
    if not _is_given_past_flow(finished):
        return [f"Their median {own}, against {title}'s {peer}."]
    persistence = number(_median(finished, "persistence_nse"), 3)
    sentences = [
        f"Given past flow, their median {own}, against {persistence} for repeating yesterday's flow."
    ]
    if pd.notna(alone):
        sentences.append(f"On weather alone it is {number(alone, 3)}, against {title}'s {peer}.")
    return sentences


def _is_given_past_flow(basins: pd.DataFrame) -> bool:
    return bool(basins["given_past_flow"].eq(True).any())


def _neurons(finished: pd.DataFrame, settings: Settings) -> list[str]:
    """For the two components in which the paper found its neurons."""
    judged = finished[finished["surface_flow"].notna() & finished["surface_flow"].ne(UNDETERMINED)]
    if judged.empty:
        return ["That could be judged in no basin."]

    def counts(column: str) -> str:
        found = judged[column].str.split().explode()
        return listed(f"{name_of(name, capital=False)} in {found.eq(name).sum()}" for name in PAPER_BEST_R)

    sentences = [
        f"Of the {_basins(len(judged))} where that could be judged, they follow {counts('followed')}."
    ]
    if not settings.controls:
        return [*sentences, "That may be chance, since they were not compared with untrained ones."]
    return [
        *sentences,
        f"They clearly beat untrained ones for {counts('beyond_untrained')}, which does not show that they use them.",
    ]


def _basins(count: int) -> str:
    return "1 basin" if count == 1 else f"{count} basins"


def _stores(pooled: pd.DataFrame, finished: pd.DataFrame) -> list[str]:
    rows, sentences = list(pooled[pooled["climate"] == "All"].itertuples()), []
    if BUILT_IN in _words(finished):
        sentences.append("Their stores are built in, which is no evidence about the rivers.")
    elif rows:
        counts = listed(f"{store_name(row.component)} in {row.learned} of {row.basins}" for row in rows)
        sentences.append(f"Of the basins where each could be tested, they have learned {counts}.")
        if finished["seeds"].max() == 1 and any(row.learned for row in rows):
            sentences.append(ONE_SEED)
        if any(
            row.component == "baseflow" and row.learned and row.effect <= USUAL_FALSE_SLOW for row in rows
        ):
            sentences.append("The slow store's effect is so small that rivers without one can give it too.")
    untested = finished[finished[[f"{store}_effect" for store in STORE_OF]].isna().all(axis=1)]
    if len(untested):
        poor = (untested["network_nse_on_weather"] < LEAST_NSE).sum()
        sentences.append(f"In {len(untested)} of {_basins(len(finished))} no store could be tested.")
        if poor:
            sentences.append(
                f"In {poor} of those the networks do not simulate the river: on weather alone, their test NSE is "
                f"below {LEAST_NSE}."
            )
    return sentences


def store_findings(pooled: pd.DataFrame, finished: pd.DataFrame) -> list[str]:
    """How far to trust each store that is learned somewhere."""
    findings = []
    for row in pooled[(pooled["climate"] == "All") & (pooled["learned"] > 0)].itertuples():
        learned = finished[finished[row.component] == LEARNED]
        close = learned["marginal"].map(str.split).explode().eq(row.component).sum()
        counts = f"{store_title(row.component)}: learned in {_basins(row.learned)}, and a close call in {close} of them."
        findings.append(f"{counts} {caveat(STORE_OF[row.component], row.effect)}".strip())
    return findings


def _laws(finished: pd.DataFrame) -> list[str]:
    outcomes = {
        TITLES[law].lower(): finished[f"network_{law}"] for law in LAWS if f"network_{law}" in finished
    }
    if not any(own.count() for own in outcomes.values()):
        return ["That was not tested."]
    most_often_first = sorted(outcomes.items(), key=lambda item: -item[1].eq("broken").sum())
    broken = [f"{law} in {broken_in(own)}" for law, own in most_often_first if own.eq("broken").any()]
    return [
        f"They break {listed(broken)} basins."
        if broken
        else "They break none of those that could be tested, in any basin."
    ]


def verdict_counts(basins: pd.DataFrame) -> pd.DataFrame:
    """How many basins have each verdict: components down, verdicts across."""
    counts = [
        basins[component].value_counts().reindex(_words(basins), fill_value=0) for component in COMPONENTS
    ]
    return pd.DataFrame(counts, list(COMPONENTS))


def _words(basins: pd.DataFrame) -> list[str]:
    """The verdicts that these networks can get, highest first."""
    impossible = LEARNED if basins[list(STORE_OF)].eq(BUILT_IN).any(axis=None) else BUILT_IN
    return [verdict for verdict in _VERDICT_COLOURS if verdict != impossible]


def verdict_table(basins: pd.DataFrame) -> pd.DataFrame:
    counts = verdict_counts(basins).rename_axis(columns=None)
    counts = counts[counts.any(axis=1)].astype(object)
    of_stores_alone = counts.columns.isin([LEARNED, BUILT_IN])
    counts.loc[~counts.index.isin(STORE_OF), of_stores_alone] = "–"
    return counts.rename(index=name_of).rename_axis("Component").reset_index()


def _models(finished: pd.DataFrame) -> dict[str, str]:
    """The name and title of each model that was scored, with the yardstick first."""
    scored = [column for column in finished if column.endswith("_nse") and finished[column].count()]
    names = [column.removesuffix("_nse") for column in scored]
    return {name: MODELS[name].title if name in MODELS else name_of(name) for name in names}


def median_skill_table(finished: pd.DataFrame) -> pd.DataFrame:
    groups = basins_by_climate(finished)
    table = pd.DataFrame({"Median test NSE (bias, %)": list(groups), "Basins": map(len, groups.values())})
    for name, title in _models(finished).items():
        nse, bias = (
            pd.Series([group[f"{name}_{score}"].median() for group in groups.values()])
            for score in ("nse", "bias")
        )
        table[title] = numbers(nse, 3) + " (" + signed(bias, 1) + ")"
    return table


def law_table(finished: pd.DataFrame) -> pd.DataFrame | None:
    """The basins in which each law is broken, of those in which it was tested."""
    models = {name: title for name, title in _models(finished).items() if f"{name}_{LAWS[0]}" in finished}
    network_first = sorted(models, key=lambda name: name != "network")
    columns = {models[name]: _law_column(finished, name) for name in network_first}
    return pd.DataFrame({"Law": _LAW_ROWS, **columns}) if columns else None


def laws_by_climate(finished: pd.DataFrame) -> pd.DataFrame:
    columns = {name: _law_column(basins, "network") for name, basins in basins_by_climate(finished).items()}
    return pd.DataFrame({"The network breaks": _LAW_ROWS, **columns})


def _law_column(basins: pd.DataFrame, model: str) -> list[str]:
    # Without past flow, that is the skill which the page has already.
    ending = "_on_weather" if model == "network" and _is_given_past_flow(basins) else ""
    nse, bias = (_median(basins, f"{model}_{score}{ending}") for score in ("nse", "bias"))
    is_run = basins[f"{model}_nse_on_weather"].notna().any()
    skill = f"{number(nse, 3)}, {bias:+z,.1f}%" if is_run else "–"
    return [*(broken_in(basins[f"{model}_{law}"]) for law in LAWS), skill]


def broken_in(outcomes: pd.Series) -> str:
    return f"{outcomes.eq('broken').sum()} of {outcomes.count()}" if outcomes.count() else "–"


def agreement_table(finished: pd.DataFrame, models: tuple[str, ...]) -> pd.DataFrame:
    """How often the models lead to one verdict, of the basins in which they all give any; and each one's own effect."""
    rows = []
    for component in STORE_OF:
        verdicts = finished[[component, *(f"{model}_{component}" for model in models[1:])]]
        judged = verdicts[verdicts.notna().all(axis=1) & verdicts.ne(UNDETERMINED).all(axis=1)]
        effects = finished[[f"{model}_{component}_effect" for model in models]].dropna().astype(float)
        same = judged.nunique(axis=1).eq(1).sum()
        rows.append((name_of(component), len(judged), same, *numbers(100 * effects.median(), 1)))
    titles = [f"Effect in {MODELS[model].title}, %" for model in models]
    return pd.DataFrame(rows, columns=["Component", "Judged by all", "Same verdict", *titles])


def _judged(finished: pd.DataFrame) -> list[str]:
    return [component for component in COMPONENTS if finished[component].notna().any()]


def _reasons(basins: pd.DataFrame, column: str) -> pd.DataFrame:
    given = basins[basins[column].fillna("") != ""]
    return given[["name", column]].set_axis(["Basin", "Reason"], axis=1)


def effect_table(pooled: pd.DataFrame, finished: pd.DataFrame) -> pd.DataFrame:
    """Each store's median effect by climate, in percent of each basin's storm."""
    pooled = _in_order_of_stores(pooled)
    figures = pooled.filter(like="effect").astype(float) * 100

    counts = {"Tested": pooled["basins"].astype(str)}
    if LEARNED in _words(finished):
        counts = {"Learned": pooled["learned"].astype(str) + " of " + counts["Tested"]}

    def span(low: str, high: str) -> pd.Series:
        cells = numbers(figures[low], 1) + " to " + numbers(figures[high], 1)
        return cells.where(figures[high] > figures[low], "–")

    return pd.DataFrame(
        {
            "Store": pooled["component"].map(store_title),
            "Basins": pooled["climate"],
            **counts,
            "Effect, %": numbers(figures["effect"], 1),
            "90% interval": span("effect_low", "effect_high"),
            "Lowest to highest seed": span("effect_least", "effect_most"),
            "Water-balance model, %": numbers(figures["yardstick_effect"], 1),
        }
    )


def _in_order_of_stores(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("component", key=lambda names: names.map(list(STORE_OF).index), kind="stable")


def cell_table(cells: pd.DataFrame) -> pd.DataFrame:
    cells = _in_order_of_stores(cells)
    return pd.DataFrame(
        {
            "Store": [store_title(component) for component in cells["component"]],
            "Basins with the same cells": [
                "–" if pd.isna(row.same_cells) else f"{row.same_cells} of {row.basins}"
                for row in cells.itertuples()
            ],
            "Likeness": numbers(cells["likeness"], 2),
            "Likeness to another store": numbers(cells["likeness_to_other_stores"], 2),
        }
    )


def _verdict_plot(finished: pd.DataFrame) -> Plot:
    groups = {name: verdict_counts(group) for name, group in basins_by_climate(finished).items()}
    judged, colours = _judged(finished), {verdict: _VERDICT_COLOURS[verdict] for verdict in _words(finished)}
    figure, panels = blank(1.2 + 0.4 * len(groups), 1, len(judged), sharey=True)
    for axes, component in zip(panels.flat, judged, strict=True):
        counts = pd.DataFrame([table.loc[component] for table in groups.values()], list(groups))
        shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
        for verdict, colour in colours.items():
            left = shares.cumsum(axis=1)[verdict] - shares[verdict]
            bars = axes.barh(shares.index, shares[verdict], left=left, color=colour, edgecolor="white")
            labels = counts[verdict].astype(str).where(shares[verdict] >= 0.06, "")
            axes.bar_label(bars, labels, label_type="center", fontsize=8)
        axes.set(title=name_of(component), xlim=(0, 1), xticks=[], ylim=(len(groups) - 0.5, -0.5))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    panels[0, 0].set_yticks(range(len(groups)), list(groups))
    keys = [Patch(color=colour, label=verdict) for verdict, colour in colours.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    reading = (
        "Each bar splits one climate's basins by verdict, and the numbers count basins. The words are explained below. "
        f"Dry means that PET is at least the precipitation, and snowy that {SNOWY:.0%} or more of it falls below 0 °C. "
        "A store that could not be tested gets its word from the neurons alone. "
        "The snowpack is judged only where winters are cold, or the model has a snow store."
    )
    return Plot(figure, "Verdicts by climate", reading)


def _skill_plot(finished: pd.DataFrame) -> Plot:
    figure, panels = blank(3.6, 1, 3, width_ratios=(3, 2, 2))
    spread, by_aridity, by_snow = panels.flat
    titles = _models(finished)
    yardstick = next(iter(titles), None)
    for model, title in titles.items():
        scores, colour = finished[f"{model}_nse"].clip(lower=LOWEST_DRAWN), colour_of(title)
        if scores.notna().any():
            spread.ecdf(scores.dropna(), color=colour, label=title, linewidth=1.6)
        if model in (yardstick, "network"):
            dots = {"color": colour, "s": np.clip(1000 / len(scores), 3, 20), "linewidths": 0}
            by_aridity.scatter(finished["aridity"], scores, **dots)
            by_snow.scatter(100 * finished["snow_fraction"], scores, **dots)
    label_skill_axes(spread, by_aridity)
    spread.legend(loc="upper left")
    by_snow.set(xlabel="Precipitation below 0 °C, %", ylabel="Test NSE", ylim=by_aridity.get_ylim())
    reading = (
        "A curve further right is a better model. Each dot is a basin. "
        f"An NSE below {LOWEST_DRAWN} is drawn at {LOWEST_DRAWN}."
    )
    return Plot(figure, "Skill over the basins", reading)
