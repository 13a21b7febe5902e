"""Figures that place a basin's climate."""

import math
from contextlib import suppress

import pandas as pd

from hydroke_torch.data.basin import Basin
from hydroke_torch.data.evaporation import thornthwaite
from hydroke_torch.errors import HydrokeError

DRY, SNOWY = 1.0, 0.15
DRY_DAY_MM = 1.0


def potential_evaporation(basin: Basin) -> pd.Series | None:
    """The record's own PET, or else Thornthwaite's, or None if there is neither."""
    if "pet" in basin.table:
        return basin.table["pet"]
    if "temperature" in basin.table and basin.latitude is not None:
        with suppress(HydrokeError):  # under a year of temperature
            return thornthwaite(basin.table["temperature"], basin.latitude)
    return None


def aridity(basin: Basin) -> float:
    """PET over precipitation, on the days that have both."""
    known = basin.table[["rain"]].assign(pet=potential_evaporation(basin)).dropna().sum()
    return known["pet"] / known["rain"] if known["rain"] else math.nan


def snow_fraction(weather: pd.DataFrame) -> float:
    """The share of the precipitation that falls on days below 0 °C. NaN without temperature."""
    known = weather.reindex(columns=["rain", "temperature"]).dropna()
    total = known["rain"].sum()
    return known["rain"][known["temperature"] < 0].sum() / total if total else math.nan


def climate_attributes(weather: pd.DataFrame) -> dict[str, float]:
    """From `rain`, `et` and perhaps `temperature`. Seasonality is positive where rain comes with evaporation."""
    means = weather.reindex(columns=["rain", "et", "temperature"]).mean()
    months = weather.groupby(weather.index.month)[["rain", "et"]].mean()
    rain, swing = means["rain"] or math.nan, months["et"].std() or math.nan
    return {
        **means.add_prefix("mean_"),
        "aridity": means["et"] / rain,
        "snow_fraction": snow_fraction(weather),
        "seasonality": months["rain"].cov(months["et"]) / (rain * swing),
        "dry_days": (weather["rain"] < DRY_DAY_MM).mean(),
    }


def climates(finished: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """All basins, then those of each class of aridity and of snow that has any."""
    aridity, snow = finished["aridity"], finished["snow_fraction"]
    classes = {
        "Humid": aridity < DRY,
        "Dry": aridity >= DRY,
        "Little snow": snow < SNOWY,
        "Snowy": snow >= SNOWY,
    }
    return {"All": finished} | {name: finished[chosen] for name, chosen in classes.items() if chosen.any()}
