"""The answer over many basins, as tables to read."""

import pandas as pd

from hydroke_torch.analysis.laws.rules import LAWS
from hydroke_torch.analysis.transplant import STORES
from hydroke_torch.data.climate import climates
from hydroke_torch.report.answer import listed, store_name
from hydroke_torch.report.law_tables import TITLES
from hydroke_torch.report.tables import numbers


def opening(pooled: pd.DataFrame, finished: pd.DataFrame) -> list[str]:
    """The answer over all basins, one finding to an item."""
    sentences = []
    for row in pooled[pooled["climate"] == "All"].itertuples():
        learned = finished[finished[row.component] == "learned"]
        matched = learned[f"{row.component}_linear_filter_passes"].eq(True).sum()
        marginal = learned["marginal"].map(str.split).explode().eq(row.component).sum()
        caveats = [f"a linear filter of the weather passes too in {matched}"] * bool(matched)
        caveats += [f"the verdict is marginal in {marginal}"] * bool(marginal)
        sentences.append(
            f"The networks act on {store_name(row.component)} in {row.learned} of the {row.basins} basins where it could "
            f"be judged{f' ({listed(caveats)})' if caveats else ''}. The median share of its effect on flow that they "
            f"reproduce is {row.reproduced:z.0%}."
        )
    sentences = sentences or ["No store could be judged in any basin."]
    tested = (
        finished[f"network_{law}"].rename(TITLES[law].lower()) for law in LAWS if f"network_{law}" in finished
    )
    if broken := [f"{law.name} in {broken_in(law)}" for law in tested if law.eq("broken").any()]:
        sentences.append(f"The networks break these laws of water: {listed(broken)} basins.")
    return sentences


def share_table(pooled: pd.DataFrame) -> pd.DataFrame:
    cells = [
        f"{row.reproduced:.0%}"
        + f" ({row.low:.0%} to {row.high:.0%})" * pd.notna(row.low)
        + f"; learned in {row.learned} of {row.basins}"
        for row in pooled.itertuples()
    ]
    table = pooled.assign(cell=cells).pivot_table("cell", "climate", "component", "first", sort=False)
    table = table.fillna("–").rename(columns=lambda component: store_name(component).capitalize())
    return table.rename_axis(index="Basins", columns=None).reset_index()


def cell_table(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells.sort_values("component", key=lambda names: names.map(list(STORES).index), ignore_index=True)
    return pd.DataFrame(
        {
            "Store": [store_name(component).capitalize() for component in cells["component"]],
            "Basins with the same cells": [
                "–" if pd.isna(row.same_cells) else f"{row.same_cells} of {row.basins}"
                for row in cells.itertuples()
            ],
            "Likeness": numbers(cells["likeness"], 2),
            "Likeness to another store": numbers(cells["likeness_to_other_stores"], 2),
        }
    )


def broken_in(outcomes: pd.Series) -> str:
    return f"{outcomes.eq('broken').sum()} of {outcomes.count()}" if outcomes.count() else "–"


def laws_by_climate(finished: pd.DataFrame) -> pd.DataFrame:
    columns = {
        name: [broken_in(basins[f"network_{law}"]) for law in LAWS]
        for name, basins in climates(finished).items()
    }
    return pd.DataFrame({"The network breaks": TITLES.values(), **columns})
