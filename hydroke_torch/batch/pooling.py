"""The answer over all basins: how much of each store is reproduced, and whether the same cells do it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hydroke_torch.analysis.transplant import STORES
from hydroke_torch.analysis.verdict import LEARNED
from hydroke_torch.data.climate import climates
from hydroke_torch.metrics import DRAWS, interval

FEWEST_BASINS = 3
LEAST_LIKENESS, LEAST_LEAD = 0.5, 0.2
_CELL_COLUMNS = ["component", "basins", "same_cells", "likeness", "likeness_to_other_stores"]


def pooled_shares(finished: pd.DataFrame) -> pd.DataFrame:
    """The median over the judged basins, with a 90% interval from resampling them."""
    rows = []
    for climate, basins in climates(finished).items():
        for store in STORES:
            shares = basins[f"{store}_reproduced"].dropna().to_numpy(float)
            if len(shares):
                rows.append(
                    (
                        climate,
                        store,
                        len(shares),
                        basins[store].eq(LEARNED).sum(),
                        np.median(shares),
                        *_ends(shares),
                    )
                )
    return pd.DataFrame(
        rows, columns=["climate", "component", "basins", "learned", "reproduced", "low", "high"]
    )


def _ends(shares: np.ndarray) -> tuple[float, float]:
    if len(shares) < FEWEST_BASINS:
        return np.nan, np.nan
    random = np.random.default_rng(0)
    return interval(np.array([np.median(random.choice(shares, len(shares))) for _ in range(DRAWS)]))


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
        for store in (store for store in STORES if counts.get((store, seed), 0) >= FEWEST_BASINS):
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
