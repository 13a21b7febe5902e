"""Evaporation from temperature: Thornthwaite's and Oudin's PET, the wet-day rule, and the sun that they need."""

import numpy as np
import pandas as pd

from hydroke_torch.basin.date_checks import on_dates, on_plain_dates
from hydroke_torch.errors import HydrokeError, require_within

HOT_CELSIUS = 26.5
WET_DAY_MM = 2.5
SOLAR_CONSTANT_MM = 24 * 60 * 0.0820 / 2.45
"""The water that a day of the sun's full beam could evaporate."""


def thornthwaite(
    temperature: pd.Series, latitude: float, index: float | pd.Series | None = None
) -> pd.Series:
    """Daily PET in mm from daily mean temperature in °C, after Thornthwaite (1948).

    A month's PET is (L / 12) (N / 30) 16 (10 T / I)^a, with L the mean day length and N the days.
    From 26.5 °C a parabola in T replaces the power. Each day takes a share in proportion to its
    temperature above 0 °C.

    Args:
        temperature: Daily means in °C, by date.
        latitude: Degrees north.
        index: The heat index I, or one for each date. By default, that of `temperature` itself.

    Returns:
        PET in mm/day, by date.

    Example:
        >>> hk.thornthwaite(basin.table["temperature"], 50.8)
    """
    temperature = on_dates(temperature, "The temperature")
    dates = temperature.index
    if len(dates) > 1 and (step := dates.diff().median().days) > 1:
        raise HydrokeError(
            f"The temperatures are {step} days apart, and Thornthwaite's PET is given by the day. "
            "Spread monthly means over their days first, as with .resample('D').ffill()."
        )
    index = heat_index(temperature) if index is None else index
    known = temperature.dropna()
    month = known.index.year * 12 + known.index.month

    def monthly_mean(values: pd.Series) -> pd.Series:
        return values.groupby(month).transform("mean")

    indices = on_plain_dates(index).reindex(known.index).to_numpy() if isinstance(index, pd.Series) else index
    standard = _standard_month(monthly_mean(known).to_numpy(), indices)
    hours = monthly_mean(pd.Series(day_length(known.index.day_of_year.to_numpy(), latitude), known.index))
    warmth = known.clip(lower=0)
    share = (warmth / monthly_mean(warmth)).fillna(0)
    return (standard / 30 * hours / 12 * share).reindex(temperature.index).rename("pet")


def heat_index(temperature: pd.Series) -> float:
    """Thornthwaite's I of daily temperatures, from their twelve long-term monthly means."""
    known = temperature.dropna()
    monthly = known.groupby([known.index.year, known.index.month]).mean()
    normals = monthly.groupby(level=1).mean()
    if len(normals) < 12:
        raise HydrokeError(
            f"Thornthwaite's PET needs temperature in all 12 months of the training years, not {len(normals)}."
        )
    return float(heat_indices(normals.to_frame().T).item())


def heat_indices(normals: pd.DataFrame) -> pd.Series:
    """Thornthwaite's I = Σ (max(T, 0) / 5)^1.514, for each row of twelve monthly means T in °C."""
    return ((normals.clip(lower=0) / 5) ** 1.514).sum(axis=1, skipna=False)


def yearly_pet(normals: pd.DataFrame, latitude: float) -> pd.Series:
    """Thornthwaite's PET in mm, for each row of twelve monthly means, with that row's own heat index."""
    hours = day_length(np.linspace(15, 350, 12), latitude)
    months = _standard_month(normals.to_numpy(), heat_indices(normals).to_numpy()[:, None])
    return pd.Series(months @ (hours / 12), normals.index)


def _standard_month(celsius: np.ndarray, index: np.ndarray | float) -> np.ndarray:
    """The mm of PET in 30 days of 12 hours: 16 (10 T / I)^a, and a parabola in T in a hot month."""
    celsius = celsius.clip(min=0)
    exponent = 6.75e-7 * index**3 - 7.71e-5 * index**2 + 1.792e-2 * index + 0.49239
    mild = 16 * (10 * celsius / np.where(index == 0, np.inf, index)) ** exponent
    hot = (-415.85 + 32.24 * celsius - 0.43 * celsius**2).clip(min=0)
    return np.where(celsius >= HOT_CELSIUS, hot, mild)


def wet_day_et(pet: pd.Series, rain: pd.Series) -> pd.Series:
    """ET is half of PET on days with more than 2.5 mm of rain, and PET otherwise (Haan 1972).

    Args:
        pet: In mm/day, by date.
        rain: In mm/day, by date.

    Returns:
        ET in mm/day, by date.

    Example:
        >>> hk.wet_day_et(pet, basin.table["rain"])
    """
    pet = on_plain_dates(pet)
    return pet.mask(on_plain_dates(rain).reindex(pet.index) > WET_DAY_MM, pet / 2)


def oudin_pet(sunshine: np.ndarray, celsius: np.ndarray) -> np.ndarray:
    """PET = Ra max(T + 5, 0) / 100 in mm/day, with Ra from `sunshine_mm` (Oudin et al. 2005)."""
    return sunshine * np.clip(celsius + 5, 0, None) / 100


def day_length(day_of_year: np.ndarray, latitude: float) -> np.ndarray:
    """Hours of daylight, 24 ω / π (FAO-56, equation 34): 0 in polar night, 24 in polar day."""
    return 24 / np.pi * _angles(day_of_year, latitude)[1]


def sunshine_mm(day_of_year: np.ndarray, latitude: float) -> np.ndarray:
    """The radiation at the top of the atmosphere, as the mm of water that it could evaporate in a day.

    Ra = (G / π) (1 + 0.033 cos(2π J / 365)) (ω sin φ sin δ + cos φ cos δ sin ω), on day J at latitude φ, with G the
    solar constant (FAO-56, equations 21 to 25).
    """
    declination, sunset = _angles(day_of_year, latitude)
    place = np.radians(latitude)
    nearness = 1 + 0.033 * np.cos(2 * np.pi * day_of_year / 365)
    height = sunset * np.sin(place) * np.sin(declination)
    height += np.cos(place) * np.cos(declination) * np.sin(sunset)
    return SOLAR_CONSTANT_MM / np.pi * nearness * height


def _angles(day_of_year: np.ndarray, latitude: float) -> tuple[np.ndarray, np.ndarray]:
    """The sun's declination δ = 0.409 sin(2π J / 365 - 1.39) on day J, and its sunset angle ω = arccos(-tan φ tan δ)."""
    require_within("Latitude", latitude, -90, 90)
    declination = 0.409 * np.sin(2 * np.pi * day_of_year / 365 - 1.39)
    cosine = -np.tan(np.radians(latitude)) * np.tan(declination)
    return declination, np.arccos(np.clip(cosine, -1, 1))
