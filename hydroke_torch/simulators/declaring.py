"""From a table of inputs and what its owner says of them, to inputs that an experiment can drive."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np
import pandas as pd

from hydroke_torch.data.samples import input_name, smoothed
from hydroke_torch.errors import GivenTheFuture, HydrokeError, NotTestable, require_choice
from hydroke_torch.simulators.inputs import Formula, Input, Scale, recover_scale

WEATHER = ("rain", "pet", "et", "temperature")
KINDS = (*WEATHER, "flow", "weather", "calendar", "state")
MOST_LAG, LAGS_SEARCHED = 730, 31
FEWEST_DRY_DAYS = 0.02
MOST_LIKE_RAIN = 0.7
MOST_GAIN_FROM_PAST = 3.0
"""Past weather may leave this many times less of a column unexplained than the day's own weather does."""

Declaration = str | tuple[str, int]


@dataclass(frozen=True, eq=False)
class DeclaredInputs:
    """`table` has a row for every calendar day, and a column for each of `inputs`."""

    table: pd.DataFrame
    inputs: tuple[Input, ...]

    @property
    def takes_past_flow(self) -> bool:
        return any(one.variable == "flow" for one in self.inputs)


def parse_declarations(declared: Mapping[str, Declaration], columns: pd.Index) -> dict[str, tuple[str, int]]:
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
        if not (kind == "flow") <= lag <= MOST_LAG:
            raise HydrokeError(
                f"{column!r} is declared {lag} days back. Weather is 0 to {MOST_LAG} days back, and past flow "
                "at least 1, as in ('flow', 1)."
            )
        parsed[str(column)] = kind, lag
    return parsed


def declare(
    table: pd.DataFrame, declared: Mapping[str, tuple[str, int]], record: pd.DataFrame
) -> DeclaredInputs:
    """Recover each column's scaling from `record`, which has the weather and `flow` in mm/day and °C.

    That also checks the declared lags. Raises `NotTestable` if some column cannot be driven by an experiment.
    """
    table = table.asfreq("D")
    named = {input_name(kind, lag): (kind, lag) for kind in (*WEATHER, "flow") for lag in range(MOST_LAG + 1)}
    inputs, filled = [], table.copy()
    for name, column in table.items():
        if column.nunique() == 1:
            inputs.append(Input())
            filled[name] = column.dropna().iloc[0]
            continue
        by_name = (name.casefold(), 0) if name.casefold() in WEATHER else named.get(name)
        kind, lag = declared.get(name) or by_name or (None, 0)
        if kind is None:
            raise NotTestable(f"the input {name!r} varies, and `declare` does not say what it is")
        if kind == "state":
            raise NotTestable(f"the input {name!r} is an observed state, which hands the network its memory")
        one = _recovered(name, column, kind, lag, record)
        if one.source is not None and one.scale is not None:  # tables drop a whole day for one gap
            filled[name] = column.fillna(pd.Series(one.scale.to_input(one.source), column.index))
        inputs.append(one)
    return DeclaredInputs(filled, tuple(inputs))


def _recovered(name: str, column: pd.Series, kind: str, lag: int, record: pd.DataFrame) -> Input:
    variable = {"pet": "et", "weather": None, "calendar": None}.get(kind, kind)
    if kind in record and (scale := recover_scale(record[kind].shift(lag), column)):
        if kind == "flow" and lag == 0:
            raise HydrokeError(f"The input {name!r} is the flow of the very day that is forecast.")
        return Input(variable, lag, scale, source=record[kind].shift(lag).reindex(column.index).to_numpy())
    _check_not_rain_or_flow(name, column, record)
    if kind == "flow":
        raise NotTestable(f"the input {name!r} is not a rescaled copy of `observed`, {lag} days back")
    if kind == "calendar":
        if column.groupby(column.index.day_of_year).std().mean() > 0.1 * column.std():
            raise NotTestable(f"the input {name!r} does not follow from the day of the year")
        return Input(None, lag)
    if _carries_the_past(column, record.drop(columns="flow").shift(lag)):
        raise NotTestable(f"the input {name!r} carries earlier weather, as a running mean or a store does")
    if kind == "rain":
        return Input(variable, lag, _from_dry_days(name, column), in_units=False)
    if _follows_rain(column, record["rain"].shift(lag).reindex(column.index)):
        raise NotTestable(
            f"the input {name!r} follows the day's rain, and would bring it into a drought. Declare it as rain"
        )
    return Input(variable, lag, in_units=False)


def _follows_rain(column: pd.Series, rain: pd.Series) -> bool:
    """As rain less evaporation does, or snowfall, which is the same on every dry day."""
    on_dry_days = column[rain == 0].dropna()
    return abs(column.corr(rain)) > MOST_LIKE_RAIN or (len(on_dry_days) >= 30 and on_dry_days.nunique() == 1)


def _check_not_rain_or_flow(name: str, column: pd.Series, record: pd.DataFrame) -> None:
    """Under another name or lag, rain would stay in a rainless future, and past flow would not be fed back."""
    for kind, lag in product(("rain", "flow"), range(-LAGS_SEARCHED, LAGS_SEARCHED + 1)):
        if recover_scale(record[kind].shift(lag), column):
            if lag < (kind == "flow"):
                raise GivenTheFuture(
                    f"the input {name!r} is {kind} that is not yet known on the day of the forecast"
                )
            raise HydrokeError(
                f"The input {name!r} is the {kind} of {lag} days back. Give declare={{{name!r}: ({kind!r}, {lag})}}."
            )


def _carries_the_past(column: pd.Series, weather: pd.DataFrame) -> bool:
    """Such a column would keep the rain that an experiment removes, and miss the storm that it adds."""
    bank = smoothed(weather.dropna(axis=1, how="all")).reindex(column.index)
    days = bank.dropna().index.intersection(column.dropna().index)
    angles = 2 * np.pi / 365.25 * np.outer(days.day_of_year, (1, 2, 3))
    season = np.column_stack([np.ones(len(days)), np.sin(angles), np.cos(angles)])

    def unexplained(table: pd.DataFrame) -> float:
        design, target = np.hstack([season, table.loc[days]]), column[days].to_numpy()
        return float(np.var(target - design @ np.linalg.lstsq(design, target)[0]) / target.var())

    if len(days) < 365:
        return False
    today = unexplained(bank.iloc[:, : weather.count().gt(0).sum()])
    return today > 0.02 and today > MOST_GAIN_FROM_PAST * unexplained(bank)


def _from_dry_days(name: str, column: pd.Series) -> Scale:
    """Rain from another source. Its unit is unknown, but its dry days show how to take the rain out."""
    dry = column.min()
    if (column.dropna() == dry).mean() < FEWEST_DRY_DAYS:
        raise NotTestable(f"the input {name!r} is not the basin's rain, and has no dry days to show its zero")
    return Formula(offset=dry)
