"""Values that cannot be, and codes for a missing day such as -999. A few become gaps, and many are an error."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.basin.date_checks import ErrorAtLine
from hydroke_torch.basin.periods import days, long_runs, runs
from hydroke_torch.errors import HydrokeError

LIMITS = {"rain": (0, 1900), "flow": (0, 1900), "pet": (0, 50), "temperature": (-90, 60)}
"""A little beyond the world's records for a day, in mm and °C."""
NEARLY_ZERO = {"rain": -0.001, "flow": -0.00001, "pet": -2.0}
"""From here up to 0 is rounding or, for PET, dew."""
MOST_IMPOSSIBLE, MOST_NEGATIVE_FLOW = 0.001, 0.05
STUCK_DAYS = 5
ENOUGH_DAYS = 30
FEWEST_REPEATS = 3
FILL_VALUE = 1e19
"""netCDF files and rasters mark a missing value with 1e20, 9.97e36 or -3.4e38."""
_FAR_OUT = {"rain": 1.0, "pet": 1.0, "flow": 4.0, "temperature": 0.5}
"""How far beyond all other values, in units of their range, a repeated one is a code whatever its digits."""
# Each suspect number, and its count of digits: the more it has, the less likely it is to be measured.
# Beyond seven nines, float32 cannot tell one from a round number.
_DIGITS = {
    float(f"{'9' * digits}e-{decimals}"): digits for digits in range(2, 8) for decimals in range(digits)
}
_DIGITS |= {float(digit * count): count for digit in "678" for count in (4, 5, 6)}
_DIGITS |= {32767.0: 5, 32768.0: 5, 65535.0: 5}
_SUSPECTS = np.array(sorted(_DIGITS))


class InFile(NamedTuple):
    """By date, the `figures` as they are written, which is what --missing takes, and their `lines`."""

    figures: pd.Series
    lines: pd.Series
    error: ErrorAtLine


def within_limits(
    values: pd.Series, quantity: str, label: str, audit: Audit, in_file: InFile | None = None
) -> pd.Series:
    """Dated `values`, in mm/day or °C, with gaps for those that cannot be."""
    low, high = LIMITS.get(quantity, (-np.inf, np.inf))
    numbers = values.to_numpy()
    possible = (numbers >= NEARLY_ZERO.get(quantity, low)) & (numbers <= high)
    known = np.count_nonzero(~np.isnan(numbers))

    def without(bad: np.ndarray, check: str, most: float, reason: str, advice: str) -> pd.Series:
        if bad.sum() > most * known:
            first = values.index[bad.argmax()]
            value, figure = values[first], (in_file.figures if in_file else values)[first]
            unit = "°C" if quantity == "temperature" else "mm/day"
            shown = f"{value:.10g} {unit}"
            if figure != value:
                shown = f"{figure:.10g}, which is {value:.4g} {unit}"
            problem = (
                f"Values of {label} are {reason} on {days(bad.sum())} of {known:,}, first on {first.date()} "
                f"({shown}); up to {most:.1%} become gaps. {advice}"
            )
            error = partial(in_file.error, in_file.lines[first]) if in_file else HydrokeError
            audit.fail(check, problem, error)
        return audit.drop(values, bad, quantity, label, reason)

    if "codes" not in audit.accept:
        outliers = _repeated_outliers(np.where(possible, numbers, np.nan), quantity)
        values = _without_codes(values, outliers, quantity, label, audit)
    if quantity in NEARLY_ZERO:
        values = _nearly_zero_as_zero(values, quantity, label, audit)
    name_the_code = "Name a code for missing days with --missing."
    check_the = "the column, its unit"
    if quantity == "flow":
        negative = values.to_numpy() < low
        values = without(negative, "negative-flow", MOST_NEGATIVE_FLOW, "negative", name_the_code)
        check_the = "the area, the column and its unit"
    impossible = (values.to_numpy() < low) | (values.to_numpy() > high)
    advice = f"Check {check_the} (--{quantity}-unit). {name_the_code}"
    return without(impossible, "impossible", MOST_IMPOSSIBLE, f"impossible {quantity}", advice)


def _nearly_zero_as_zero(values: pd.Series, quantity: str, label: str, audit: Audit) -> pd.Series:
    slight = (values.to_numpy() >= NEARLY_ZERO[quantity]) & (values.to_numpy() < 0)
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


def _repeated_outliers(numbers: np.ndarray, quantity: str) -> np.ndarray:
    """Where `numbers` hold a code such as 888 or -88. A true extreme does not repeat."""
    known, codes = numbers[np.isfinite(numbers)], []
    # Sorting is slow, and needless unless an extreme repeats. Dry days are no code.
    extremes = [known.max(initial=-np.inf)]
    if quantity not in ("rain", "flow"):
        extremes.append(known.min(initial=np.inf))
    if all(np.count_nonzero(known == extreme) < FEWEST_REPEATS for extreme in extremes):
        return np.zeros(len(numbers), dtype=bool)
    distinct, counts = np.unique(known, return_counts=True)
    # Releases from a dam have few levels.
    if len(distinct) > (100 if quantity == "flow" else ENOUGH_DAYS):
        far = _FAR_OUT.get(quantity, _FAR_OUT["flow"]) * (distinct[-2] - distinct[1])
        few = (counts >= FEWEST_REPEATS) & (counts < counts.sum() / (4 if quantity in _FAR_OUT else 1))
        if few[-1] and distinct[-1] - distinct[-2] > far:
            codes.append(distinct[-1])
        too_low = quantity not in ("rain", "pet", "flow") and distinct[1] - distinct[0] > far
        no_dew = quantity == "pet" and distinct[0] == -1 and distinct[1] >= 0
        if few[0] and (too_low or no_dew):
            codes.append(distinct[0])
    if not codes:
        return np.zeros(len(numbers), dtype=bool)
    found = np.isin(numbers, codes)
    # A storm's total may be spread evenly over a long weekend.
    return found & (found.sum() >= STUCK_DAYS or len(runs(found)) > 1)


def negative_codes(values: pd.Series, quantity: str) -> np.ndarray:
    """Where `values`, in the unit that they were written in, hold a code such as -999."""
    return _codes(values, quantity, negative=True)


def without_positive_codes(values: pd.Series, quantity: str, label: str, audit: Audit) -> pd.Series:
    """Dated `values` with gaps for nines that are stuck, or stand far above the rest."""
    if "codes" in audit.accept:
        return values
    return _without_codes(values, _codes(values, quantity, negative=False), quantity, label, audit)


def _without_codes(
    values: pd.Series, found: np.ndarray, quantity: str, label: str, audit: Audit
) -> pd.Series:
    kept = audit.drop(values, found, quantity, label, "a code for a missing day")
    if found.any():
        audit.notes.append(
            f"If {values[found].iloc[0]:g} in {label} is real, accept 'codes' (--accept codes) to keep it."
        )
    return kept


def _codes(values: pd.Series, quantity: str, negative: bool) -> np.ndarray:
    numbers = values.to_numpy(float)
    codes = numbers < -FILL_VALUE if negative else numbers > FILL_VALUE
    large_enough = numbers < -9 if negative else numbers > 6
    if not large_enough.any():
        return codes
    suspects = _as_suspect(numbers)
    rest = numbers[np.isnan(suspects) & (np.abs(numbers) <= FILL_VALUE)]
    is_code = _is_negative_code if negative else _is_positive_code
    has_the_sign = suspects < 0 if negative else suspects > 0
    for code in np.unique(suspects[has_the_sign]):
        if is_code(code, suspects == code, rest, quantity):
            codes |= suspects == code
    return codes


def _as_suspect(values: np.ndarray) -> np.ndarray:
    """The suspect number that each value is, to float32's precision, or else NaN."""
    sizes, suspects = np.abs(values).clip(max=1e30).astype(np.float32), _SUSPECTS.astype(np.float32)
    found, large = np.full(len(values), np.nan), np.flatnonzero(sizes >= suspects[0])
    nearest = np.searchsorted(suspects, sizes[large]).clip(max=len(suspects) - 1)
    same = suspects[nearest] == sizes[large]
    found[large[same]] = np.sign(values[large[same]]) * _SUSPECTS[nearest[same]]
    return found


def _is_negative_code(code: float, found: np.ndarray, rest: np.ndarray, quantity: str) -> bool:
    if quantity in ("rain", "pet", "flow"):
        return True
    lowest = rest.min(initial=0)
    if code <= -99:  # in tenths of a degree, -99 is an ordinary frost
        return bool(lowest > 0.75 * code)
    if quantity != "temperature":
        return bool(len(rest) >= ENOUGH_DAYS and rest.min() >= 0)
    return bool((len(rest) >= ENOUGH_DAYS and rest.min() - code > 8) or long_runs(found, STUCK_DAYS))


def _is_positive_code(code: float, found: np.ndarray, rest: np.ndarray, quantity: str) -> bool:
    digits = _DIGITS[code]
    if quantity == "attribute":  # a table may be of a few basins, which may differ tenfold
        far_above = (2 if code >= 9999 else 10) * np.abs(rest).max(initial=0)
        return bool((digits >= 4 or code == 999) and code > far_above > 0)
    if quantity not in _FAR_OUT:  # an extra input or a measured series: only its range is known
        if len(rest) < ENOUGH_DAYS or not np.ptp(rest):
            return False
        repeated = found.sum() >= FEWEST_REPEATS and digits >= 4
        return bool(code - rest.max() > (0.1 if repeated else 2) * np.ptp(rest))
    if quantity == "rain" and code >= 999:
        return True
    # A river holds 99 or 999 cfs for weeks, and a heat wave holds 99 °F.
    if digits >= (4 if quantity == "flow" else 3) and long_runs(found, STUCK_DAYS):
        return True
    if code < 99 or len(rest) < (1 if digits >= 4 else ENOUGH_DAYS):
        return False
    repeated = found.sum() >= FEWEST_REPEATS and (digits >= 4 or quantity == "rain")
    times_the_highest = 1 if repeated else {2: 5, 3: 3}.get(digits, 1.5)
    return bool(code > times_the_highest * rest.max())
