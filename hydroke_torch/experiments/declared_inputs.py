"""What each of a network's inputs is: which variable, how many days back, and how it was scaled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from hydroke_torch.errors import GivenTheFuture, HydrokeError, NotTestable, require_choice
from hydroke_torch.experiments.scenario import KIND_IN_OWN_UNIT
from hydroke_torch.experiments.weather import YEAR_DAYS, season
from hydroke_torch.networks.inputs import SEASON, input_name, smoothed

WEATHER_KINDS = ("rain", "pet", "et", "temperature")
IN_OWN_UNITS = {kind: variable for variable, kind in KIND_IN_OWN_UNIT.items()}
"""Kinds for unscaled weather that is not the record's, such as a second rain product or the day's highest temperature.

Each gets the whole of a storm or a warming, and its own values are what a factor multiplies.
"""
KINDS = (*WEATHER_KINDS, *IN_OWN_UNITS, "flow", "weather", "calendar", "state")
ROUNDING = 1e-5
"""The error that is allowed in a column, as a share of its range. Inputs have often been through float32."""
FLAT = 1e-3
"""An input is flat where it stays the same over more of its variable's range than this."""
MOST_LAG, LAGS_SEARCHED = 730, 31
FEWEST_DRY_DAYS = 0.02
MOST_LIKE_RAIN = 0.7
MOST_GAIN_FROM_PAST = 3.0
"""Past weather may leave this many times less of a column unexplained than the day's own weather does."""
MOST_RAIN_RATIO, MOST_DEGREES_APART = 2.0, 15.0
"""How far the mean of another product may be from the record's, if it is to be in the same unit."""
MOST_ADDED_PERSISTENCE = 0.35
"""Rain whose correlation with the day before's is this much above the record's has been averaged over days."""

Declaration = str | tuple[str, int]


@dataclass(frozen=True)
class Formula:
    """A transform from a variable's value to an input: input = slope × value^power + offset.

    With a power of 0, log(value + shift) takes the power's place.
    """

    power: float = 1.0
    shift: float = 0.0
    slope: float = 1.0
    offset: float = 0.0

    def to_input(self, values: np.ndarray) -> np.ndarray:
        if self.power == 0:
            values = np.log(np.maximum(values + self.shift, 1e-12))
        elif self.power != 1:
            values = np.maximum(values, 0) ** self.power
        return self.slope * values + self.offset

    def to_value(self, inputs: np.ndarray) -> np.ndarray:
        bent = (inputs - self.offset) / self.slope
        if self.power == 0:
            return np.exp(np.minimum(bent, 50)) - self.shift
        return bent if self.power == 1 else np.maximum(bent, 0) ** (1 / self.power)


@dataclass(frozen=True, eq=False)
class Curve:
    """A transform that no formula fits. It is known at the points that the record holds, and taken as straight beyond them."""

    values: np.ndarray
    inputs: np.ndarray

    def to_input(self, values: np.ndarray) -> np.ndarray:
        return _along(values, self.values, self.inputs)

    def to_value(self, inputs: np.ndarray) -> np.ndarray:
        distinct, order = np.unique(self.inputs, return_index=True)
        return _along(inputs, distinct, self.values[order])


InputTransform = Formula | Curve


def _along(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    first_slope, last_slope = (y[1] - y[0]) / (x[1] - x[0]), (y[-1] - y[-2]) / (x[-1] - x[-2])
    beyond = first_slope * np.minimum(points - x[0], 0) + last_slope * np.maximum(points - x[-1], 0)
    return np.interp(points, x, y) + beyond


def recover_transform(variable: pd.Series, column: pd.Series) -> InputTransform | None:
    """The rising or falling function that gives `column` from `variable` on every day that has both, if any does."""
    both = np.column_stack([variable.reindex(column.index), column])
    both = both[np.isfinite(both).all(1)]
    values, inputs = both[both[:, 0].argsort()].T
    if len(both) < 2 or inputs[-1] == inputs[0]:
        return None
    steps = np.diff(inputs) * np.sign(inputs[-1] - inputs[0])
    tolerance = ROUNDING * np.ptp(inputs)
    if (steps < -tolerance).any() or (steps[np.diff(values) == 0] > tolerance).any():
        return None
    # Points that only rounding tells apart would give the ends a wild slope. A flat part, such as a cap, keeps both ends.
    levels = np.round(inputs / tolerance)
    firsts = np.unique(levels, return_index=True)[1]
    lasts = len(levels) - 1 - np.unique(levels[::-1], return_index=True)[1]
    kept = np.concatenate([firsts, lasts[values[lasts] - values[firsts] > FLAT * np.ptp(values)]])
    kept = kept[np.unique(values[kept], return_index=True)[1]]
    return _formula_through(values[kept], inputs[kept], tolerance) or Curve(values[kept], inputs[kept])


def _formula_through(values: np.ndarray, inputs: np.ndarray, tolerance: float) -> Formula | None:
    """A straight line, a power or a logarithm, which still holds for a storm beyond the record."""

    def fitted(power: float, shift: float = 0.0) -> Formula:
        bent = Formula(power, shift).to_input(values)
        slope = np.dot(bent - bent.mean(), inputs) / np.dot(bent - bent.mean(), bent)
        return Formula(power, shift, float(slope), float(inputs.mean() - slope * bent.mean()))

    def error(formula: Formula) -> float:
        return float(np.sum((formula.to_input(values) - inputs) ** 2))

    searches = (
        lambda: fitted(1.0),
        lambda: fitted(0.5),
        lambda: fitted(_least(lambda power: error(fitted(power)), 0.05, 3)),
        lambda: fitted(0, np.exp(_least(lambda log: error(fitted(0, np.exp(log))), -20, 5))),
    )
    for search in searches:
        formula = search()
        if np.abs(formula.to_input(values) - inputs).max() <= tolerance:
            return formula
        if values[0] < 0:  # only the straight line suits negative values
            break
    return None


def _least(function: Callable[[float], float], low: float, high: float) -> float:
    return float(minimize_scalar(function, bounds=(low, high), method="bounded", options={"xatol": 1e-10}).x)


@dataclass(frozen=True, eq=False)
class Input:
    """One column of a network's inputs: `variable`, `lag` days back, through a `transform`.

    `variable` is `rain`, `et`, `temperature` or `flow`, or None for a column that no experiment changes.
    Without `in_units`, its `transform` knows where zero is, but not how much a millimetre is.
    `source` is the variable on each row of the table, where the record has it. A capped input does not tell it.
    """

    variable: str | None = None
    lag: int = 0
    transform: InputTransform | None = None
    in_units: bool = True
    source: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class DeclaredInputs:
    """A network's inputs, each known for what it is. `table` has a row for every day, and a column for each of `inputs`."""

    table: pd.DataFrame
    inputs: tuple[Input, ...]

    @property
    def takes_past_flow(self) -> bool:
        return any(one.variable == "flow" for one in self.inputs)


def parse_declarations(declared: Mapping[str, Declaration], columns: pd.Index) -> dict[str, tuple[str, int]]:
    """The user's `declare`, checked, as a kind and a lag for each column."""
    if not isinstance(declared, Mapping):
        raise HydrokeError(
            "`declare` maps columns to their kinds, as in {'prcp': 'rain', 'Q1': ('flow', 1)}."
        )
    if declared and columns.empty:
        raise HydrokeError("`declare` needs `inputs` as a table with dates as its index.")
    parsed: dict[str, tuple[str, int]] = {}
    for column, declaration in declared.items():
        require_choice("input column", str(column), list(columns))
        parts = (declaration, 0) if isinstance(declaration, str) else declaration
        if not isinstance(parts, tuple | list) or len(parts) != 2 or not isinstance(parts[1], Integral):
            raise HydrokeError(
                f"Declare {column!r} as a kind, or as a kind and its days back, such as ('flow', 1)."
            )
        kind, lag = parts[0], int(parts[1])
        require_choice("kind of input", kind, KINDS)
        if not _least_lag(kind) <= lag <= MOST_LAG:
            raise HydrokeError(
                f"{column!r} is declared {lag} days back. Weather is 0 to {MOST_LAG} days back, and past flow "
                "at least 1, as in ('flow', 1)."
            )
        parsed[str(column)] = kind, lag
    return parsed


def _least_lag(kind: str) -> int:
    """A forecast may know its own day's weather, but only earlier flow."""
    return 1 if kind == "flow" else 0


def declare(
    table: pd.DataFrame, declared: Mapping[str, tuple[str, int]], record: pd.DataFrame
) -> DeclaredInputs:
    """The inputs in `table`, with each column's transform recovered from `record`, which has the weather and `flow`.

    The record is in mm/day and °C. This also checks the declared lags, and raises `NotTestable` if an experiment
    could not give some column its true value.
    """
    table = table.asfreq("D")
    named = {
        input_name(kind, lag): (kind, lag) for kind in (*WEATHER_KINDS, "flow") for lag in range(MOST_LAG + 1)
    }
    named |= {input_name(column, 0): ("calendar", 0) for column in SEASON}
    inputs, filled = [], table.copy()
    for name, column in table.items():
        if column.nunique() == 1:
            inputs.append(Input())
            filled[name] = column.dropna().iloc[0]
            continue
        by_name = (name.casefold(), 0) if name.casefold() in WEATHER_KINDS else named.get(name)
        kind, lag = declared.get(name) or by_name or (None, 0)
        if kind is None:
            raise NotTestable(f"the input {name!r} varies, and `declare` does not say what it is")
        if kind == "state":
            raise NotTestable(f"the input {name!r} is an observed state, which hands the network its memory")
        one = _recovered(name, column, kind, lag, record)
        if one.source is not None and one.transform is not None:  # tables drop a whole day for one gap
            filled[name] = column.fillna(pd.Series(one.transform.to_input(one.source), column.index))
        inputs.append(one)
    return DeclaredInputs(filled, tuple(inputs))


def _recovered(name: str, column: pd.Series, kind: str, lag: int, record: pd.DataFrame) -> Input:
    in_own_unit, kind = kind in IN_OWN_UNITS, IN_OWN_UNITS.get(kind, kind)
    variable = {"pet": "et", "weather": None, "calendar": None}.get(kind, kind)
    if kind in record and (transform := recover_transform(record[kind].shift(lag), column)):
        if kind == "flow" and lag == 0:
            raise HydrokeError(f"The input {name!r} is the flow of the very day that is forecast.")
        return Input(
            variable, lag, transform, source=record[kind].shift(lag).reindex(column.index).to_numpy()
        )
    _check_not_rain_or_flow(name, column, record)
    if kind == "flow":
        raise NotTestable(f"the input {name!r} is not a rescaled copy of `observed`, {lag} days back")
    if kind == "calendar":
        if column.groupby(column.index.day_of_year).std().mean() > 0.1 * column.std():
            raise NotTestable(f"the input {name!r} does not follow from the day of the year")
        return Input(None, lag)
    if in_own_unit and (unlike := unlike_the_record(kind, column, record)):
        raise NotTestable(f"the input {name!r} is declared as {kind} in its own unit, but {unlike}")
    # Products cut the day at different hours, so each holds some of another's past.
    if in_own_unit and kind == "rain":
        return Input(variable, lag, Formula())
    if _carries_the_past(column, record.drop(columns="flow").shift(lag)):
        raise NotTestable(f"the input {name!r} carries earlier weather, as a running mean or a store does")
    if kind == "rain":
        return Input(variable, lag, _from_dry_days(name, column), in_units=False)
    if _follows_rain(column, record["rain"].shift(lag).reindex(column.index)):
        raise NotTestable(
            f"the input {name!r} follows the day's rain, and would bring it into a drought. Declare it as rain"
        )
    return Input(variable, lag, Formula()) if in_own_unit else Input(variable, lag, in_units=False)


def unlike_the_record(kind: str, column: pd.Series, record: pd.DataFrame) -> str | None:
    """Why a column cannot be the day's `rain` in mm/day, or its `temperature` in °C, if it cannot."""
    both = pd.DataFrame({"own": column, "record": record.get(kind, np.nan)}).dropna()
    if both.empty:
        return f"the record has no {kind} to check it against"
    own, usual = both.mean()
    if kind == "temperature":
        is_near = abs(own - usual) <= MOST_DEGREES_APART
        return None if is_near else f"its mean is {own:.3g}, and the record's {usual:.3g} °C"
    if not usual / MOST_RAIN_RATIO < own < usual * MOST_RAIN_RATIO:
        return f"its mean is {own:.3g}, and the record's {usual:.3g} mm/day"
    if column.min() < -0.01 * usual:
        return f"it falls to {column.min():.3g}"
    if both["own"].autocorr() > both["record"].autocorr() + MOST_ADDED_PERSISTENCE:
        return "it changes as slowly as a running mean"
    return None


def _follows_rain(column: pd.Series, rain: pd.Series) -> bool:
    """Whether a column follows the day's rain, as rain less evaporation does, or snowfall, which is the same on all dry days."""
    on_dry_days = column[rain == 0].dropna()
    return abs(column.corr(rain)) > MOST_LIKE_RAIN or (len(on_dry_days) >= 30 and on_dry_days.nunique() == 1)


def _check_not_rain_or_flow(name: str, column: pd.Series, record: pd.DataFrame) -> None:
    """Refuse rain or flow under another name or lag. Rain would stay in a rainless future, and flow would not be fed back."""
    for kind, lag in product(("rain", "flow"), range(-LAGS_SEARCHED, LAGS_SEARCHED + 1)):
        if recover_transform(record[kind].shift(lag), column):
            if lag < _least_lag(kind):
                raise GivenTheFuture(
                    f"the input {name!r} is {kind} that is not yet known on the day of the forecast"
                )
            raise HydrokeError(
                f"The input {name!r} is the {kind} of {lag} days back. Give declare={{{name!r}: ({kind!r}, {lag})}}."
            )


def _carries_the_past(column: pd.Series, weather: pd.DataFrame) -> bool:
    """Whether a column holds earlier weather, and so would keep the rain that is removed and miss the storm that is added."""
    bank = smoothed(weather.dropna(axis=1, how="all")).reindex(column.index)
    days = bank.dropna().index.intersection(column.dropna().index)
    if len(days) < YEAR_DAYS:
        return False
    calendar = np.column_stack([np.ones(len(days)), season(days)])

    def unexplained(table: pd.DataFrame) -> float:
        design, target = np.hstack([calendar, table.loc[days]]), column[days].to_numpy()
        return float(np.var(target - design @ np.linalg.lstsq(design, target)[0]) / target.var())

    today = unexplained(bank.iloc[:, : weather.count().gt(0).sum()])
    return today > 0.02 and today > MOST_GAIN_FROM_PAST * unexplained(bank)


def _from_dry_days(name: str, column: pd.Series) -> InputTransform:
    """The transform of rain from another source. Its unit is unknown, but its dry days show how to take the rain out."""
    dry = column.min()
    if (column.dropna() == dry).mean() < FEWEST_DRY_DAYS:
        raise NotTestable(f"the input {name!r} is not the basin's rain, and has no dry days to show its zero")
    return Formula(offset=dry)
