"""A changed climate, and the one route from it or from a file of other weather to a model's forcing."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.basin.evaporation import heat_indices, thornthwaite, yearly_pet
from hydroke_torch.basin.forcing import ForcingRule
from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError, require_within

HIGH_FLOW, LOW_FLOW = 0.95, 0.05
MOST_WARMING = 15
CLIMATE_YEARS = 31
MID_LATITUDE = 45.0
MOST_RAIN_RATIO, MOST_RAIN_RATIO_IN_A_YEAR, MOST_PET_RATIO, MOST_DEGREES_OF_LATITUDE = 2.5, 4.0, 1.5, 2.0
SEASONAL_CELSIUS = 5
SAME_PET, NEARLY_SAME_PET, CLEAR_RISE, LEAST_OF_RISE = 0.005, 0.03, 0.05, 0.25
"""Shares of PET. A clear rise takes about 1 °C, and Penman's PET answers it with a third to a half of Thornthwaite's."""


@dataclass(frozen=True)
class ClimateChange:
    """Changes of rain and PET in percent, and of temperature in °C. Unless its change is stated, PET follows the temperature."""

    rain: float = 0.0
    pet: float | None = None
    temperature: float = 0.0

    @classmethod
    def of(cls, rain: str | None, pet: str | None, temperature: str | float | None) -> "ClimateChange":
        warming = _number(temperature, r"\s*(?:°\s*)?C?", "temperature in °C, as in +2")
        require_within("The change in temperature", warming, -MOST_WARMING, MOST_WARMING)
        return cls(_percent(rain, "rain"), None if pet is None else _percent(pet, "PET"), warming)

    def __bool__(self) -> bool:
        return any((self.rain, self.pet, self.temperature))

    def __str__(self) -> str:
        parts = [f"rain {self.rain:+g}%"] if self.rain else []
        parts += [] if self.pet is None else [f"PET {self.pet:+g}%"]
        parts += [f"{self.temperature:+g} °C"] if self.temperature else []
        return ", ".join(parts)


def _percent(text: str | None, what: str) -> float:
    """A change such as +10%. The sign % is required, since 10, 0.1 and 1.1 could each mean the same."""
    change = _number(text, r"\s*%", f"{what} in percent, as in +10% or -5%")
    require_within(f"The change in {what}, in percent,", change, -100, 300)
    return change


def _number(given: object, unit: str, how: str) -> float:
    if given is None:
        return 0.0
    match = re.fullmatch(rf"([-+]?\d+(?:\.\d*)?|[-+]?\.\d+){unit}", str(given).strip().replace("−", "-"))
    if not match:
        raise HydrokeError(f"Cannot read {given!r}. Give the change in {how}.")
    return float(match[1])


@dataclass(frozen=True)
class OtherWeatherRule(ForcingRule):
    """A run's rule, for weather other than its `record` or in another `climate`.

    PET answers a warmer climate as Thornthwaite's formula does, with a heat index that rises too: left as it was, the
    index would double the rise. A record's own PET is multiplied by that formula's ratio, and so is a file's that has
    not answered the file's temperature, unless it is to be used `as_written`.
    """

    record: Basin
    climate: ClimateChange
    as_written: bool = False

    @classmethod
    def of(cls, rule: ForcingRule, record: Basin, climate: ClimateChange) -> "OtherWeatherRule":
        """`rule` in another `climate`. One that already has a record keeps it."""
        fields: dict[str, Any] = {"record": record} | vars(rule) | {"climate": climate}
        return cls(**fields)

    def apply(self, basin: Basin) -> pd.DataFrame:
        climate, forcing = self.climate, self.filled(basin)
        forcing["rain"] *= 1 + climate.rain / 100
        warming = climate.temperature if climate.pet is None else 0.0  # a stated change in PET is all of it
        if self.heat_index is None:
            potential = forcing["pet"] * self._rise_in_own_pet(basin, warming)
        else:
            index = self.heat_index * self._rise_in_heat_index(basin, warming)
            potential = thornthwaite(forcing["temperature"] + warming, self._latitude(basin) or 0, index)
        if "temperature" in forcing:
            forcing["temperature"] += climate.temperature
        return self.with_demand(forcing, potential * (1 + (climate.pet or 0) / 100))

    def _rise_in_heat_index(self, basin: Basin, warming: float) -> pd.Series | float:
        if basin is self.record and not warming:
            return 1.0
        own, usual = _normals(basin.table["temperature"]), self._usual_normals(basin)
        return _by_day(heat_indices(own + warming) / heat_indices(usual), basin)

    def _rise_in_own_pet(self, basin: Basin, warming: float) -> pd.Series | float:
        if (basin is self.record and not warming) or not _has_a_year(basin, "temperature"):
            return 1.0
        before = own = _normals(basin.table["temperature"])
        if basin is not self.record and self.moves_the_files_pet(basin):
            before = self._usual_normals(basin)
        return self._ratio_of_pet(own + warming, before, basin)

    def _usual_normals(self, basin: Basin) -> pd.DataFrame:
        return _normals(usual_weather(self.record, basin, "temperature"))

    def _ratio_of_pet(self, normals: pd.DataFrame, before: pd.DataFrame, basin: Basin) -> pd.Series:
        latitude = self._latitude(basin)
        if latitude is None:  # it only weighs the seasons, and matters little where they are faint
            latitude = MID_LATITUDE if before[7].mean() >= before[1].mean() else -MID_LATITUDE
        return _by_day(yearly_pet(normals, latitude) / yearly_pet(before, latitude), basin)

    def _latitude(self, basin: Basin) -> float | None:
        return self.latitude if basin.latitude is None else basin.latitude

    def moves_the_files_pet(self, basin: Basin) -> bool:
        return not self.as_written and self._has_the_records_pet(basin)

    def _has_the_records_pet(self, basin: Basin) -> bool:
        """Whether the PET is the record's: by month, or nearly so in all, as after rounding, in a clearly other climate."""
        if not all(_has_a_year(one, name) for one in (basin, self.record) for name in ("pet", "temperature")):
            return False
        own, usual = basin.table["pet"], usual_weather(self.record, basin, "pet")
        if np.allclose(_by_month(own), _by_month(usual), rtol=SAME_PET, atol=0.01):
            return True
        before = self._usual_normals(basin)
        rise = abs(self._ratio_of_pet(_normals(basin.table["temperature"]), before, basin).mean() - 1)
        most = min(NEARLY_SAME_PET, LEAST_OF_RISE * rise)
        return bool(rise > CLEAR_RISE and abs(own.mean() - usual.mean()) < most * usual.mean())

    def require_temperature_for_warming(self, basin: Basin) -> None:
        if self.climate.temperature and self.climate.pet is None and not _has_a_year(basin, "temperature"):
            raise HydrokeError(
                "How far warming moves PET depends on the temperature, and this weather has no year of it. "
                "Add it, or give the change in PET (--pet)."
            )

    def check_climate(self, basin: Basin) -> list[str]:
        """Refuse weather that cannot be this river's, as in a wrong unit. Returns notes of what was waived."""
        self.require_weather(basin)
        audit, record = Audit(tuple(basin.accept)), self.record
        for problem in self._differences(basin):
            advice = "Check the file, its columns and their units."
            audit.fail("climate", f"This cannot be the weather of {record.name}: {problem}. {advice}")
        return [str(note) for note in audit.notes]

    def _differences(self, basin: Basin) -> list[str]:
        found = []
        latitude = self._latitude(basin) or 0
        if self.latitude is not None and abs(latitude - self.latitude) > MOST_DEGREES_OF_LATITUDE:
            found.append(f"the model belongs to latitude {self.latitude:g}, and this to {basin.latitude:g}")
        for name in {"rain", "pet", "temperature"}.intersection(self.columns):
            if name != "temperature" and not _has_a_year(basin, name):
                continue
            own, usual = basin.table[name], usual_weather(self.record, basin, name, by_date=False)
            if name == "temperature":
                found += _differences_in_temperature(own, usual)
                continue
            most = MOST_RAIN_RATIO if own.count() >= 2 * 365 else MOST_RAIN_RATIO_IN_A_YEAR
            if name == "pet":
                most, usual = MOST_PET_RATIO, usual * self._expected_rise_in_pet(basin)
            if not usual.mean() / most <= own.mean() <= usual.mean() * most:
                yearly, expected = MEAN_YEAR_DAYS * own.mean(), MEAN_YEAR_DAYS * usual.mean()
                totals = f"{yearly:,.0f} mm a year, where {expected:,.0f} is to be expected"
                found.append(f"its {'PET' if name == 'pet' else name} is {totals}")
        return sorted(found)

    def _expected_rise_in_pet(self, basin: Basin) -> pd.Series | float:
        have_temperature = all(_has_a_year(one, "temperature") for one in (basin, self.record))
        if not have_temperature or self._has_the_records_pet(basin):
            return 1.0
        usual = usual_weather(self.record, basin, "temperature", by_date=False)
        return self._ratio_of_pet(_normals(basin.table["temperature"]), _normals(usual), basin)


def usual_weather(record: Basin, basin: Basin, column: str, by_date: bool = True) -> pd.Series:
    """On the days of `basin` that have `column`: the record's own value, or else its mean for that month."""
    own, dates = record.table[column], basin.table.index
    usual = pd.Series(_by_month(own).reindex(dates.month).to_numpy(), dates)
    return (own.reindex(dates).fillna(usual) if by_date else usual).where(basin.table[column].notna())


def _differences_in_temperature(own: pd.Series, usual: pd.Series) -> list[str]:
    if own.count() >= 30 and abs(own.mean() - usual.mean()) > MOST_WARMING + 0.5:
        return [f"its temperature averages {own.mean():.1f} °C, and the record's {usual.mean():.1f}"]
    months, usual_months = _by_month(own), _by_month(usual)
    if months.count() < 12 or (swing := usual_months.max() - usual_months.min()) < SEASONAL_CELSIUS:
        return []
    if (own_swing := months[usual_months.idxmax()] - months[usual_months.idxmin()]) < swing / 4:
        return [f"its summer is {own_swing:+.1f} °C from its winter, and the record's {swing:+.1f}"]
    return []


def _by_month(values: pd.Series) -> pd.Series:
    return values.groupby(values.index.month).mean()


def _has_a_year(basin: Basin, column: str) -> bool:
    return column in basin.table and _by_month(basin.table[column]).count() == 12


def _normals(temperature: pd.Series) -> pd.DataFrame:
    """For each year, the twelve months' means over the years around it. So a long projection warms as it goes."""
    months = temperature.groupby([temperature.index.year, temperature.index.month]).mean().unstack()
    return months.reindex(columns=range(1, 13)).rolling(CLIMATE_YEARS, center=True, min_periods=1).mean()


def _by_day(ratios: pd.Series, basin: Basin) -> pd.Series:
    """Each year's ratio on its days. Where the formula gives none, as under a year of temperature, it is 1."""
    dates = basin.table.index
    return pd.Series(ratios.where(np.isfinite(ratios), 1.0).reindex(dates.year).to_numpy(), dates)


def flow_statistics(flow: Any) -> dict[str, Any]:
    """The mean, the high flow that 5% of the days exceed, and the low flow that 95% do: of a series, or of its groups."""
    return {"mean": flow.mean(), "high": flow.quantile(HIGH_FLOW), "low": flow.quantile(LOW_FLOW)}


def percent_change(changed: Any, baseline: Any) -> Any:
    """100 (changed / baseline - 1). Missing where the baseline is next to nothing, as a dry river's low flow is."""
    return (100 * (changed / baseline - 1)).where(baseline > 1e-4 * baseline.max())
