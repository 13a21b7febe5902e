"""A model's run on other weather."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS, runs
from hydroke_torch.results.result import Result

LEAST_GAIN, LEAST_LASTING = 0.01, 0.25
"""Of a year's precipitation: what the pack gains in a year, and what it holds throughout one."""


def years_after_warmup(table: pd.DataFrame) -> pd.DataFrame:
    """The days after warm-up, as far as they make whole years, so that no season counts more than another.

    For that reason days whose weather was filled count too.
    """
    warmed_up, kept = table["warmed_up"].to_numpy(), np.zeros(len(table), dtype=bool)
    for start, stop in runs(table["rain"].notna().to_numpy()):
        if warmed_up[start:stop].any():
            first = start + int(warmed_up[start:stop].argmax())
            kept[first:stop][: round(MEAN_YEAR_DAYS * ((stop - first + 2) // MEAN_YEAR_DAYS))] = True
    return table[kept]


def _piling_snow(name: str, table: pd.DataFrame) -> str | None:
    days = years_after_warmup(table)
    if "snowpack" not in days or days.empty:
        return None
    pack, rain = days["snowpack"], MEAN_YEAR_DAYS * days["rain"].mean()
    gain = MEAN_YEAR_DAYS * table["snowpack"].diff()[days.index].mean()
    if pack.tail(365).min() > 0 and gain > LEAST_GAIN * rain:
        growth = f"gains {gain:,.0f} mm a year, {gain / rain:.0%} of the precipitation, which never reaches the river"
    elif pack.rolling(365).min().max() > LEAST_LASTING * rain:
        growth = "holds water back from some years for later ones"
    else:
        return None
    return (
        f"Snow piles up in the {name}: the pack reaches {pack.max():,.0f} mm, and {growth}. "
        "The model has no glacier to carry it down."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """What `simulate` returns.

    Attributes:
        name: The basin's.
        title: The model's.
        scenario: What was changed, in words.
        flow_unit: The unit of `flows`.
        flow_factor: From mm/day to that unit.
        series: The scenario by date: `flow`, the components, `rain` and `et` in mm/day, and `warmed_up`.
        baseline: The same for the baseline.
        changes: Mean, high and low flow, rain and `et` over the whole years after warm-up, in mm/day, and their `change`
            in percent. High flow is exceeded on 5% of the days, and low flow on 95%.
        notes: What was filled or assumed.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> hk.simulate(fit, rain="+10%").changes.loc["mean_flow", "change"]
    """

    name: str
    title: str
    scenario: str
    flow_unit: str
    flow_factor: float
    series: pd.DataFrame
    baseline: pd.DataFrame
    changes: pd.DataFrame
    notes: tuple[str, ...]

    kind = "Simulation"

    def __repr__(self) -> str:
        return f"Simulation({self.title} on {self.name!r}, {self.scenario}. {self.headline})"

    @property
    def headline(self) -> str:
        """The change in flow and in what drives it, and whether snow piles up."""
        change = self.changes["change"]
        names = {"mean_flow": "Mean flow", "rain": "rain", "et": "PET"}
        figures = [f"{name} {change[row]:+z.1f}%" for row, name in names.items() if pd.notna(change[row])]
        both = {"scenario": self.series, "baseline": self.baseline}
        return " ".join([f"{', '.join(figures)}.", *filter(None, map(_piling_snow, both, both.values()))])

    def flows(self) -> pd.DataFrame:
        """Both daily flows in the basin's own unit, which each header states. Warm-up is left out."""
        both = {"baseline": self.baseline, "scenario": self.series}
        flows = {
            f"{name} ({self.flow_unit})": table["flow"][table["warmed_up"]] for name, table in both.items()
        }
        return pd.DataFrame(flows).rename_axis("date") * self.flow_factor
