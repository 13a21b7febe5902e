"""A run's models on other weather."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS, runs
from hydroke_torch.results.result import Result

FLOODS = ("flood_flow", "peak_flow")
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
        title: That of the first model, which `changes` and the components are of.
        scenario: What was changed, in words.
        flow_unit: The unit of `flows`.
        flow_factor: From mm/day to that unit.
        series: The scenario by date: `flow`, the components, `rain` and `et` in mm/day, and `warmed_up`.
            Each model's flow has a column too, as `gr4j` or `network_seed0`.
        baseline: The same for the baseline. None where a regional network ran on unchanged weather.
        changes: Mean, high and low flow, rain and `et` over the whole years after warm-up, in mm/day, and their `change`
            in percent. High flow is exceeded on 5% of the days, and low flow on 95%. `flood_flow` is the mean of the
            years' highest days, and `peak_flow` the highest of all.
        models: The same figures of flow for each `model` and `seed`, with those `broken_laws` that the scenario
            leans on. None in a folder of format 2.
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
    baseline: pd.DataFrame | None
    changes: pd.DataFrame
    models: pd.DataFrame | None
    notes: tuple[str, ...]

    kind = "Simulation"

    def __repr__(self) -> str:
        return f"Simulation({self.title} on {self.name!r}, {self.scenario}. {self.headline})"

    @property
    def sides(self) -> dict[str, pd.DataFrame]:
        """The "baseline", if there is one, and the "scenario"."""
        return (
            {"scenario": self.series}
            if self.baseline is None
            else {"baseline": self.baseline, "scenario": self.series}
        )

    @property
    def has_several_runs(self) -> bool:
        return self.models is not None and self.models["column"].nunique() > 1

    @property
    def ranges(self) -> pd.DataFrame | None:
        """By `quantity`, the least and the most of all models and seeds: of the `change`, and of the flow in the `scenario`."""
        if self.models is None:
            return None
        quantities = self.models.groupby("quantity", sort=False)
        return pd.DataFrame(
            {
                f"{name}_{end}": quantities[name].agg(how, skipna=False)
                for name in ("change", "scenario")
                for end, how in (("least", "min"), ("most", "max"))
            }
        )

    @property
    def headline(self) -> str:
        """The change in flow and in what drives it, its range over the models, and what casts doubt on it."""
        snow = filter(None, (_piling_snow(*side) for side in reversed(self.sides.items())))
        whose = f"{self.title}: " if self.models is not None and self.models["model"].nunique() > 1 else ""
        return " ".join([whose + self._first_model(), *self._over_the_models(), *snow])

    def _first_model(self) -> str:
        if self.baseline is None:
            mean, peak = self.flow_factor * self.changes.loc[["mean_flow", "peak_flow"], "scenario"]
            mean, peak = (f"{flow:,.0f}" if flow >= 100 else f"{flow:.3g}" for flow in (mean, peak))
            return f"Mean flow {mean} and peak flow {peak} {self.flow_unit}."
        change, names = self.changes["change"], {"mean_flow": "Mean flow", "rain": "rain", "et": "PET"}
        figures = [f"{name} {change[row]:+z.1f}%" for row, name in names.items() if pd.notna(change[row])]
        return f"{', '.join(figures)}."

    def _over_the_models(self) -> list[str]:
        if self.models is None or (ranges := self.ranges) is None:
            return []
        sentences, changes = [], ranges.loc[["mean_flow", "peak_flow"], ["change_least", "change_most"]]
        if self.has_several_runs and changes.notna().all(axis=None):
            mean, peak = (f"{least:+z.1f}% to {most:+z.1f}%" for least, most in changes.to_numpy())
            sentences.append(
                f"Over all models and seeds, mean flow changes by {mean}, and peak flow by {peak}."
            )
        for row in self.models.drop_duplicates("model").query("broken_laws != ''").itertuples():
            laws = row.broken_laws.replace(" ", ", ").replace("_", " ")
            sentences.append(
                f"Do not rely on {row.title} here: it breaks a law of water that matters in this scenario ({laws})."
            )
        return sentences

    def flows(self) -> pd.DataFrame:
        """The daily flows in the basin's own unit, which each header states. Warm-up is left out.

        The first model's come first, as `baseline` and `scenario`, and then each model's and seed's.
        """
        each = self.models["column"].unique() if self.models is not None and self.has_several_runs else []
        flows = {
            f"{label}{side} ({self.flow_unit})": table[column][table["warmed_up"]]
            for label, column in [("", "flow"), *((f"{column} ", column) for column in each)]
            for side, table in self.sides.items()
        }
        return pd.DataFrame(flows).rename_axis("date") * self.flow_factor
