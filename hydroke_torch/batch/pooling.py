"""The answer over all basins: how large each store's effect is, and whether the same cells do it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hydroke_torch.analysis.evidence import STORE_OF
from hydroke_torch.analysis.verdict import LEARNED
from hydroke_torch.data.climate import climates
from hydroke_torch.metrics import DRAWS, interval

FEWEST_BASINS = 3
LEAST_LIKENESS, LEAST_LEAD = 0.5, 0.2
_POOLED_COLUMNS = [
    *("climate", "component", "basins", "learned"),
    *("effect", "effect_low", "effect_high", "effect_least", "effect_most", "yardstick_effect"),
    *("reproduced", "low", "high"),
]
_CELL_COLUMNS = ["component", "basins", "same_cells", "likeness", "likeness_to_other_stores"]


def pooled_effects(finished: pd.DataFrame, yardstick: str) -> pd.DataFrame:
    """Medians over the basins in which the networks were tested, with 90% intervals from resampling those."""
    rows = []
    for climate, basins in climates(finished).items():
        for store in STORE_OF:
            tested = basins.dropna(subset=f"{store}_effect")
            if tested.empty:
                continue
            row = {"climate": climate, "component": store, "basins": len(tested)}
            row["learned"] = tested[store].eq(LEARNED).sum()
            for figure in ("effect", "effect_least", "effect_most", "reproduced"):
                row[figure] = _known(tested[f"{store}_{figure}"]).median()
            row["yardstick_effect"] = _known(tested[f"{yardstick}_{store}_effect"]).median()
            row["effect_low"], row["effect_high"] = _ends(tested[f"{store}_effect"])
            row["low"], row["high"] = _ends(tested[f"{store}_reproduced"])
            rows.append(row)
    return pd.DataFrame(rows, columns=_POOLED_COLUMNS)


def _known(column: pd.Series) -> pd.Series:
    return column.dropna().astype(float)


def _ends(column: pd.Series) -> tuple[float, float]:
    values = _known(column).to_numpy()
    if len(values) < FEWEST_BASINS:
        return np.nan, np.nan
    random = np.random.default_rng(0)
    return interval(np.array([np.median(random.choice(values, len(values))) for _ in range(DRAWS)]))


def shared_cells(carriers: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """From each basin's `carriers` of its learned stores.

    A basin's likeness is the correlation, over the cells, of their portions with the mean of the other basins'. Cells with
    large output weights carry some of everything, so a basin must also be clearly more like its own store than like any other.
    """
    if not carriers:
        return pd.DataFrame(columns=_CELL_COLUMNS)
    portions = pd.concat(carriers, names=["basin"]).pivot_table(
        "portion", ["component", "seed", "basin"], "unit"
    )
    groups = portions.groupby(["component", "seed"])
    sums, counts = groups.sum(), groups.size()
    rows = []
    for (component, seed, basin), own in portions.iterrows():
        likeness = {}
        for store in (store for store in STORE_OF if counts.get((store, seed), 0) >= FEWEST_BASINS):
            mine = portions.loc[store, seed, basin] if (store, seed, basin) in portions.index else 0
            likeness[store] = own.corr(sums.loc[store, seed] - mine)
        if component in likeness:
            rows.append((component, basin, likeness.pop(component), max(likeness.values(), default=np.nan)))
    each = (
        pd.DataFrame(rows, columns=["component", "basin", "own", "other"])
        .groupby(["component", "basin"])
        .median()
    )
    each["same"] = (each["own"] >= LEAST_LIKENESS) & (each["own"] - each["other"] >= LEAST_LEAD)
    table = each.groupby("component").agg(
        basins=("own", "size"),
        same_cells=("same", "sum"),
        likeness=("own", "median"),
        likeness_to_other_stores=("other", "median"),
    )
    table["same_cells"] = table["same_cells"].where(table["likeness_to_other_stores"].notna()).astype("Int64")
    return table.reset_index()[_CELL_COLUMNS]
