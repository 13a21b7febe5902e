"""Models held against the laws of water."""

from dataclasses import dataclass

import pandas as pd

from hydroke_torch.basin.periods import Period
from hydroke_torch.results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Physics(Result):
    """What `check_physics` found. Water is in mm and mm/day. docs/laws.md lists every column.

    Attributes:
        name: The basin's.
        test: The period in which the experiments were made.
        flow_unit: The unit of the report.
        flow_factor: From mm/day to that unit.
        table: A row for each `model` and `law`. `holds` is True, False, or missing with a `reason`. `broken` is the
            share of the trials that break it, and `date` that of the worst.
        storms: Each storm's `added_rain`, and the `added_flow` over the next 180 days.
        recessions: The flow in one drought.
        climate: The `change` in percent of mean, high and low `flow` in each `scenario`. The model "record" is the
            river's own response from year to year.
        models: Each model's skill on weather alone, and the highest flow that it can give.
        notes: What the experiments did and did not change.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> hk.check_physics(study).table[["model", "law", "holds", "broken"]]
    """

    name: str
    test: Period
    flow_unit: str
    flow_factor: float
    table: pd.DataFrame
    storms: pd.DataFrame
    recessions: pd.DataFrame
    climate: pd.DataFrame
    models: pd.DataFrame
    notes: tuple[str, ...]

    kind = "Physics"

    def __repr__(self) -> str:
        broken = self.table[self.table["holds"].eq(False).fillna(False)]
        return f"Physics({self.name!r}, broken: {broken.groupby('model')['law'].agg(list).to_dict()})"
