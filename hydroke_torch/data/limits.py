"""Values that cannot be. A few become gaps; many mean a wrong unit or an unknown code."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hydroke_torch.data.audit import Audit
from hydroke_torch.data.codes import without_repeated_outliers
from hydroke_torch.data.spells import days
from hydroke_torch.errors import HydrokeError

LIMITS = {"rain": (0, 1900), "flow": (0, 1900), "pet": (0, 50), "temperature": (-90, 60)}
"""A little beyond the world's records for a day, in mm and °C."""
NEARLY_ZERO = {"rain": -0.001, "flow": -0.00001, "pet": -2.0}
"""From here up to 0 is rounding or, for PET, dew."""
MOST_IMPOSSIBLE, MOST_NEGATIVE_FLOW = 0.001, 0.05

ErrorOnDay = Callable[[pd.Timestamp, str], Exception]


def within_limits(
    values: pd.Series,
    quantity: str,
    label: str,
    audit: Audit,
    error: ErrorOnDay = lambda day, problem: HydrokeError(problem),
) -> pd.Series:
    """Dated `values`, in mm/day or °C, with gaps for those that cannot be. `error` may add a day's line."""
    if quantity not in LIMITS:
        return values
    known = values.count()

    def without(bad: pd.Series, check: str, most: float, reason: str, advice: str) -> pd.Series:
        if bad.sum() > most * known:
            first, unit = bad.idxmax(), "°C" if quantity == "temperature" else "mm/day"
            problem = (
                f"Values of {label} are {reason} on {days(bad.sum())} of {known:,}, first on {first.date()} "
                f"({values[bad].iloc[0]:.4g} {unit}); up to {most:.1%} become gaps. {advice}"
            )
            audit.fail(check, problem, lambda text: error(first, text))
        return audit.drop(values, bad, quantity, label, reason)

    low, high = LIMITS[quantity]
    name_the_code = "Name a code for missing days with --missing."
    possible = values.between(NEARLY_ZERO.get(quantity, low), high)
    values = without_repeated_outliers(values, possible, quantity, label, audit)
    if quantity in NEARLY_ZERO:
        values = _nearly_zero_as_zero(values, quantity, label, audit)
    if quantity == "flow":
        values = without(values < low, "negative-flow", MOST_NEGATIVE_FLOW, "negative", name_the_code)
    area = " and the area" * (quantity == "flow")
    advice = f"Check the column, its unit (--{quantity}-unit){area}. {name_the_code}"
    impossible = (values < low) | (values > high)
    return without(impossible, "impossible", MOST_IMPOSSIBLE, f"impossible {quantity}", advice)


def _nearly_zero_as_zero(values: pd.Series, quantity: str, label: str, audit: Audit) -> pd.Series:
    slight = (values >= NEARLY_ZERO[quantity]) & (values < 0)
    if not slight.any():
        return values
    if quantity == "pet" and values[slight].sum() + values[values > 0].sum() < 0:
        audit.fail(
            "pet-total",
            f"The PET is negative on the whole in {label}. Reanalyses write evaporation as negative, often "
            "in metres: convert it to positive mm.",
        )
    audit.notes.append(f"Slightly negative values of {label} count as 0, on {days(slight.sum())}.")
    return values.mask(slight, 0.0)


def noaa_system(rain: pd.Series, temperature: pd.Series) -> tuple[str, str] | None:
    """NOAA's three kinds of export share one header. The rain and temperature units, if only one kind fits."""
    rain, temperature = rain.dropna(), temperature.dropna()

    def whole(values: pd.Series) -> bool:
        return bool(np.allclose(values, values.round(), rtol=0, atol=1e-6))

    many_whole = any(len(values) >= 30 and whole(values) for values in (rain[rain > 0], temperature))
    fits = {
        ("in/day", "F"): whole(temperature) and not (rain > 45).any() and not (temperature > 135).any(),
        ("mm/day", "C"): whole(10 * rain) and not many_whole and not (temperature > 60).any(),
        ("0.1mm", "0.1C"): whole(rain)
        and whole(temperature)
        and not (len(temperature) > 180 and temperature.max() <= 60),
    }
    possible = [units for units, fit in fits.items() if fit]
    return possible[0] if len(possible) == 1 else None
