"""The weather that drives a model: gaps filled, evaporation chosen, warm-up marked."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from hydroke_torch.basin.evaporation import heat_index, thornthwaite, wet_day_et
from hydroke_torch.basin.periods import days, runs
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError

LONGEST_FILL_DAYS = 31
WARMUP_DAYS = 365
LEAST_PET_COVER = 0.8
"""Of the days that temperature would let be scored. With fewer, PET is derived instead."""
OWN_PET_NOTE = "Evaporation is the record's own PET, as given."
DERIVED_PET_NOTE = (
    "Evaporation is Thornthwaite's PET from temperature, halved on days with over 2.5 mm of rain."
)
WEATHER = ("rain", "et", "temperature")


@dataclass(frozen=True)
class ForcingRule:
    """How a record becomes forcing. Everything in it comes from the training period.

    `heat_index` is None where the record's own PET is used. `monthly_rain` is the mean daily rain
    of each calendar month, which fills short gaps.
    """

    columns: tuple[str, ...]
    heat_index: float | None
    latitude: float | None
    monthly_rain: tuple[float, ...]
    warmup_days: int

    def apply(self, basin: Basin) -> pd.DataFrame:
        """Daily `columns` and `et`, NaN in the breaks; and `scored`, False in warm-up and on filled days.

        `potential` is `et` before the wet-day rule. This is for the run's own record: see `OtherWeatherRule` for others.
        """
        forcing = self.filled(basin)
        if self.heat_index is None:
            return self.with_demand(forcing, forcing["pet"])
        derived = thornthwaite(forcing["temperature"], self.latitude or 0, self.heat_index)
        return self.with_demand(forcing, derived)

    def require_weather(self, basin: Basin) -> None:
        if "pet" not in basin.table and self.heat_index is None:
            raise HydrokeError(
                "The model was calibrated on a record's own PET, so other weather needs PET of that kind too. Add it, "
                "or calibrate again without PET, which is then derived from temperature."
            )
        basin.require(*self.columns)

    def filled(self, basin: Basin) -> pd.DataFrame:
        """Daily `columns` with short gaps filled, and `scored`."""
        self.require_weather(basin)
        weather = basin.table[list(self.columns)]
        running, scored = running_days(weather, self.warmup_days)
        forcing = {}
        for name in self.columns:
            values = np.where(running, weather[name], np.nan)
            gaps = np.flatnonzero(running & np.isnan(values))  # each has a known day on both sides
            if name == "rain":
                values[gaps] = np.asarray(self.monthly_rain)[weather.index[gaps].month - 1]
            elif len(gaps):
                known = np.flatnonzero(~np.isnan(values))
                values[gaps] = np.interp(gaps, known, values[known])
            forcing[name] = values
        return pd.DataFrame(forcing | {"scored": scored}, weather.index)

    def with_demand(self, forcing: pd.DataFrame, potential: pd.Series) -> pd.DataFrame:
        """`forcing` with `potential` and `et`. The wet-day rule is for derived PET alone."""
        et = potential if self.heat_index is None else wet_day_et(potential, forcing["rain"])
        return forcing.assign(potential=potential, et=et)

    def including(self, columns: Iterable[str]) -> "ForcingRule":
        """The rule for a network with memory, for which a gap in any of its inputs is a gap in the weather."""
        added = [name for name in columns if name != "et"]
        return replace(self, columns=tuple(dict.fromkeys([*self.columns, *added])))

    def inputs(self, basin: Basin, filled: bool) -> pd.DataFrame:
        """The record and `et`, for a network. One with memory needs every day, so its weather is `filled`."""
        forcing = self.apply(basin)
        return basin.table.assign(**forcing[[*self.columns, "et"] if filled else ["et"]])

    def describe(self, basin: Basin) -> list[str]:
        """What `apply` assumes and fills, in sentences."""
        weather = basin.table[list(self.columns)]
        running, _ = running_days(weather, self.warmup_days)
        notes = [OWN_PET_NOTE if self.heat_index is None else DERIVED_PET_NOTE]
        if self.heat_index is not None and "pet" in basin.table:
            notes.append(
                f"The record's own PET, which exists on {days(int(basin.table['pet'].count()))}, is not used."
            )
        for column, count in weather[running].isna().sum().items():
            how = "the training years' mean for that month" if column == "rain" else "linear interpolation"
            if count:
                notes.append(f"Missing {column} on {days(count)} is filled with {how}, and not scored.")
        for (_, stop), (start, _) in pairwise(runs(running)):
            notes.append(
                f"No complete weather from {weather.index[stop].date()} to "
                f"{weather.index[start - 1].date()}: the model starts empty after it and warms up afresh."
            )
        return notes


def running_days(weather: pd.DataFrame, warmup_days: int) -> tuple[np.ndarray, np.ndarray]:
    """The days that a model runs through, short gaps included, and those that may be scored."""
    complete = ~np.isnan(weather.to_numpy(float)).any(1)
    running, scored = complete.copy(), complete.copy()
    for start, stop in runs(~complete):
        running[start:stop] = start > 0 and stop < len(complete) and stop - start <= LONGEST_FILL_DAYS
    for start, stop in runs(running):
        scored[start : min(stop, start + warmup_days)] = False
    return running, scored


def covers(basin: Basin, column: str, columns: tuple[str, ...]) -> bool:
    """Whether `column` can join `columns` without breaking the record, or taking over 1% of its scored days."""
    if column not in basin.table:
        return False
    running, scored = running_days(basin.table[list(columns)], 0)
    still_running, still_scored = running_days(basin.table[[*columns, column]], 0)
    return bool((running == still_running).all() and still_scored.sum() >= 0.99 * scored.sum())


def weather_columns(basin: Basin, derive_pet: bool = False) -> tuple[str, ...]:
    """The columns that forcing needs. With `derive_pet`, temperature is preferred to a PET column."""
    basin.require("rain")
    known = basin.table.notna().any()
    has_pet, has_temperature = known.get("pet", False), known.get("temperature", False)
    with_pet, with_temperature = (
        running_days(basin.table[["rain", name]], WARMUP_DAYS)[1].sum() if name in basin.table else 0
        for name in ("pet", "temperature")
    )
    pet_falls_short = with_pet < LEAST_PET_COVER * with_temperature
    if has_temperature and basin.latitude is not None and (derive_pet or not has_pet or pet_falls_short):
        return ("rain", "temperature")
    if has_pet and pet_falls_short:
        raise HydrokeError(
            f"The PET lets {with_pet:,} days be scored, and the temperature {with_temperature:,}. "
            "Give the latitude, to derive PET for them all, or train and test periods that the PET covers."
        )
    if has_pet:
        return ("rain", "pet")
    if has_temperature:
        raise HydrokeError("PET is derived from temperature and latitude: give --latitude in degrees.")
    raise HydrokeError(
        "A water-balance model needs evaporation: add a PET column, or temperature and --latitude."
    )


def fit_forcing(training: Basin, columns: tuple[str, ...], warmup_days: int = WARMUP_DAYS) -> ForcingRule:
    """The rule for `columns`, from a basin that holds the training period alone."""
    rain = training.table["rain"]
    if not (rain > 0).any():
        raise HydrokeError("The rain column is zero or missing on every training day.")
    monthly = rain.groupby(rain.index.month).mean().reindex(range(1, 13)).fillna(rain.mean())
    index = None if "pet" in columns else heat_index(training.table["temperature"])
    return ForcingRule(columns, index, training.latitude, tuple(monthly), warmup_days)
