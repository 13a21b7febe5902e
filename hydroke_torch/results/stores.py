"""What models do with an added storm."""

from dataclasses import dataclass

import pandas as pd

from hydroke_torch.basin.periods import Period
from hydroke_torch.results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Stores(Result):
    """What `check_stores` found. An effect is in mm of flow for each mm of the storm. docs/stores.md lists every column.

    Attributes:
        name: The basin's.
        test: The period in which the experiments were made.
        storm_mm: The size of the storm that was added.
        least_nse: The NSE that a model needed to be tested, if any.
        table: A row for each `model` and `store`: the `effect`, its 90% interval from `low` to `high`, and `present`:
            True, False, or missing with a `reason`.
        seeds: The same for each seed.
        responses: The flow that the storm adds on each day, in mm/day.
        models: Each model's skill on weather alone.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> study.stores.table[["model", "store", "effect", "present"]]
    """

    name: str
    test: Period
    storm_mm: float
    least_nse: float | None
    table: pd.DataFrame
    seeds: pd.DataFrame
    responses: pd.DataFrame
    models: pd.DataFrame

    kind = "Stores"

    def __repr__(self) -> str:
        present = self.table[self.table["present"].fillna(False)]
        return f"Stores({self.name!r}, present: {present.groupby('model')['store'].agg(list).to_dict()})"
