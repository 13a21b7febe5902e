"""Several runs of one basin, side by side."""

from dataclasses import dataclass

import pandas as pd

from hydroke_torch.results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare` returns. Every score is for the test days that all the runs share.

    Attributes:
        name: The basin's.
        flow_unit: The unit of the report's figures.
        flow_factor: From mm/day to that unit.
        runs: A row for each `run`: what it is, its inputs, the range of its seeds' test NSE, their median
            `nse_on_weather`, and its `release`.
        series: `observed` and each model's flow on the shared days, in mm/day.
        metrics: Skill by `model`, as from `skill`.
        differences: For each pair and `score`, the `second` model's less the `first`'s, with a 90% interval from
            `low` to `high`. It is `clear` where that interval leaves out 0.
        verdicts: Each run's verdicts and effects, by `run`, `yardstick` and `component`.
        fitness: By `model`, as a study's. None in a folder of format 2.
        notes: What to keep in mind.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> hk.compare(mlp, lstm).differences.query("score == 'nse'")
    """

    name: str
    flow_unit: str
    flow_factor: float
    runs: pd.DataFrame
    series: pd.DataFrame
    metrics: pd.DataFrame
    differences: pd.DataFrame
    verdicts: pd.DataFrame | None
    fitness: pd.DataFrame | None
    notes: tuple[str, ...]

    kind = "Comparison"

    def __repr__(self) -> str:
        return f"Comparison({self.name!r}, {', '.join(self.runs['run'])})"
