"""The tables of a batch's summary, from a row for each basin."""

import pandas as pd

from hydroke_torch.basin.climate import basins_by_climate
from hydroke_torch.laws.rules import LAWS
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.models.registry import MODELS
from hydroke_torch.report.law_section import TITLES
from hydroke_torch.report.style import (
    name_of,
    store_title,
)
from hydroke_torch.report.tables import number, numbers, signed
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import BUILT_IN, LEARNED, UNDETERMINED, VERDICTS

_VERDICT_COLOURS = dict(
    zip(VERDICTS[::-1], ("#cdbbe6", "#6cc9a8", "#a9d3ee", "#ffd573", "#e3a488", "#dde2e8"), strict=True)
)
_LAW_ROWS = [*TITLES.values(), "Median test NSE and bias, on weather alone"]


def median_of(basins: pd.DataFrame, column: str) -> float:
    return basins[column].astype(float).median()


def is_given_past_flow(basins: pd.DataFrame) -> bool:
    return bool(basins["given_past_flow"].eq(True).any())


def verdict_counts(basins: pd.DataFrame) -> pd.DataFrame:
    """How many basins have each verdict: components down, verdicts across."""
    counts = [
        basins[component].value_counts().reindex(verdict_words(basins), fill_value=0)
        for component in COMPONENTS
    ]
    return pd.DataFrame(counts, list(COMPONENTS))


def verdict_words(basins: pd.DataFrame) -> list[str]:
    """The verdicts that these networks can get, highest first."""
    impossible = LEARNED if basins[list(STORE_OF)].eq(BUILT_IN).any(axis=None) else BUILT_IN
    return [verdict for verdict in _VERDICT_COLOURS if verdict != impossible]


def verdict_table(basins: pd.DataFrame) -> pd.DataFrame:
    counts = verdict_counts(basins).rename_axis(columns=None)
    counts = counts[counts.any(axis=1)].astype(object)
    of_stores_alone = counts.columns.isin([LEARNED, BUILT_IN])
    counts.loc[~counts.index.isin(STORE_OF), of_stores_alone] = "–"
    return counts.rename(index=name_of).rename_axis("Component").reset_index()


def model_titles(finished: pd.DataFrame) -> dict[str, str]:
    """The name and title of each model that was scored, with the yardstick first."""
    scored = [column for column in finished if column.endswith("_nse") and finished[column].count()]
    names = [column.removesuffix("_nse") for column in scored]
    return {name: MODELS[name].title if name in MODELS else name_of(name) for name in names}


def median_skill_table(finished: pd.DataFrame) -> pd.DataFrame:
    groups = basins_by_climate(finished)
    table = pd.DataFrame({"Median test NSE (bias, %)": list(groups), "Basins": map(len, groups.values())})
    for name, title in model_titles(finished).items():
        nse, bias = (
            pd.Series([group[f"{name}_{score}"].median() for group in groups.values()])
            for score in ("nse", "bias")
        )
        table[title] = numbers(nse, 3) + " (" + signed(bias, 1) + ")"
    return table


def law_table(finished: pd.DataFrame) -> pd.DataFrame | None:
    """The basins in which each law is broken, of those in which it was tested."""
    models = {
        name: title for name, title in model_titles(finished).items() if f"{name}_{LAWS[0]}" in finished
    }
    network_first = sorted(models, key=lambda name: name != "network")
    columns = {models[name]: _law_column(finished, name) for name in network_first}
    return pd.DataFrame({"Law": _LAW_ROWS, **columns}) if columns else None


def laws_by_climate(finished: pd.DataFrame) -> pd.DataFrame:
    columns = {name: _law_column(basins, "network") for name, basins in basins_by_climate(finished).items()}
    return pd.DataFrame({"The network breaks": _LAW_ROWS, **columns})


def _law_column(basins: pd.DataFrame, model: str) -> list[str]:
    # Without past flow, that is the skill which the page has already.
    ending = "_on_weather" if model == "network" and is_given_past_flow(basins) else ""
    nse, bias = (median_of(basins, f"{model}_{score}{ending}") for score in ("nse", "bias"))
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


def judged_components(finished: pd.DataFrame) -> list[str]:
    return [component for component in COMPONENTS if finished[component].notna().any()]


def reason_table(basins: pd.DataFrame, column: str) -> pd.DataFrame:
    given = basins[basins[column].fillna("") != ""]
    return given[["name", column]].set_axis(["Basin", "Reason"], axis=1)


def effect_table(pooled: pd.DataFrame, finished: pd.DataFrame) -> pd.DataFrame:
    """Each store's median effect by climate, in percent of each basin's storm."""
    pooled = _in_order_of_stores(pooled)
    figures = pooled.filter(like="effect").astype(float) * 100

    counts = {"Tested": pooled["basins"].astype(str)}
    if LEARNED in verdict_words(finished):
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
