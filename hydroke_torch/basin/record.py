"""One basin's daily record, and the checks of other dated tables that users bring."""

import hashlib
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit, Dropped, Remark, accepted
from hydroke_torch.basin.checks import check_place, checked, without_codes
from hydroke_torch.basin.date_checks import check_calendar, check_order, check_span, local_days, on_dates
from hydroke_torch.basin.units import mm_per_day, parse_unit
from hydroke_torch.errors import HydrokeError

QUANTITIES = ("rain", "temperature", "pet", "flow")


@dataclass(frozen=True, eq=False, repr=False)
class Basin:
    """A daily record that has passed the checks of docs/files.md. `read_basin` makes one from files.

    Codes such as -999 and a few impossible values become gaps. A table that is no river's record is refused.

    Args:
        table: Dated columns of `rain`, `pet`, `flow` (mm/day) and `temperature` (°C), as far as they exist.
            The basin's own copy has a row for every calendar day, and NaN where nothing is known.
        name: What reports call the basin.
        area_km2: Needed for flow in any unit but a depth.
        latitude: Degrees north, for PET from temperature.
        flow_unit: The unit to show results in. `shown_in` changes it.
        sources: Where each column came from.
        notes: What was dropped, assumed or waived.
        accept: The names of checks to waive, such as "runoff".
        dropped: The days whose values were left out, and why.

    Example:
        >>> days = pd.date_range("2001-03-01", periods=3)
        >>> hk.Basin(pd.DataFrame({"flow": [1.0, -999.0, 2.0]}, days)).table["flow"].tolist()
        [1.0, nan, 2.0]
    """

    table: pd.DataFrame
    name: str = "basin"
    area_km2: float | None = None
    latitude: float | None = None
    flow_unit: str = "mm/day"
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    accept: Sequence[str] = ()
    dropped: tuple[Dropped, ...] = ()

    def __post_init__(self) -> None:
        history = [note for note in self.notes if not isinstance(note, Remark)]
        audit = Audit(accepted(self.accept), history, list(self.dropped))
        check_place(self.area_km2, self.latitude)
        table = checked(_daily(self.table, audit), self.latitude, audit)
        notes = tuple(dict.fromkeys(audit.notes))
        vars(self).update(table=table, accept=audit.accept, notes=notes, dropped=tuple(audit.dropped))

    @classmethod
    def unchecked(
        cls,
        table: pd.DataFrame,
        name: str,
        area_km2: float | None,
        latitude: float | None,
        flow_unit: str,
        sources: Sequence[str],
        notes: Sequence[str],
        accept: Sequence[str] = (),
    ) -> "Basin":
        """A basin that holds `table` as it is: a saved run must open even if today's checks would refuse it."""
        basin = object.__new__(cls)
        vars(basin).update(
            table=on_dates(table, "A basin's table").astype(float).asfreq("D"),
            name=name,
            area_km2=area_km2,
            latitude=latitude,
            flow_unit=flow_unit,
            sources=tuple(sources),
            notes=tuple(notes),
            accept=tuple(accept),
            dropped=(),
        )
        return basin

    def __repr__(self) -> str:
        return f"Basin({self.name!r}, {self.span}, {', '.join(self.table)})"

    @property
    def span(self) -> str:
        return f"{self.table.index[0].date()} to {self.table.index[-1].date()}"

    @property
    def flow_factor(self) -> float:
        """Multiply mm/day by this to get `flow_unit`."""
        return 1 / mm_per_day(self.flow_unit, self.area_km2)

    def shown_in(self, unit: str | None) -> "Basin":
        """The same basin, with its results to be shown in `unit`, such as "m3/s". None keeps its `flow_unit`."""
        if unit is None:
            return self
        changed = copy(self)
        vars(changed).update(flow_unit=parse_unit("flow", str(unit)))
        mm_per_day(changed.flow_unit, self.area_km2)  # a volume with no area is refused before any work
        return changed

    def in_own_unit(self, flows: pd.DataFrame) -> pd.DataFrame:
        """Flows in mm/day as `flow_unit`, which is added to each header."""
        return (flows * self.flow_factor).add_suffix(f" ({self.flow_unit})")

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self.table or self.table[column].isna().all():
                found = ", ".join(self.table.dropna(axis=1, how="all"))
                raise HydrokeError(
                    f"The record has no {column} (it has: {found}). Add a file that holds it, "
                    "or name its column with --rain-column, --flow-column and the like."
                )

    def keeping(self, days: np.ndarray) -> "Basin":
        """The same basin with nothing known outside the mask `days`."""
        return self.with_table(self.table[days].reindex(self.table.index))

    def with_table(self, table: pd.DataFrame) -> "Basin":
        """The same basin with a table that was made from its own. A part of a sound record need not pass the checks alone."""
        changed = copy(self)
        vars(changed).update(table=table)
        return changed

    def fingerprint(self) -> str:
        """A hash of every figure that a study reads."""
        header = repr((self.span, list(self.table), self.area_km2, self.latitude, self.flow_unit))
        values = np.ascontiguousarray(self.table.fillna(np.inf).to_numpy())
        return hashlib.sha256(header.encode() + values.tobytes()).hexdigest()


def _daily(given: pd.DataFrame, audit: Audit) -> pd.DataFrame:
    """`given` as numbers with a row for every day, once its dates have passed."""

    def error(row: int | None, problem: str) -> HydrokeError:
        return HydrokeError(f"A basin's table: {problem}")

    table = on_dates(given, "A basin's table")
    if table.empty:
        raise HydrokeError("The record has no days.")
    if not isinstance(table, pd.DataFrame) or table.columns.has_duplicates or table.index.hasnans:
        raise error(None, "it must be a DataFrame with a date on every row, and no column's name twice.")
    dates = local_days(pd.Series(given.index), None, error)
    check_span(table.index[0], table.index[-1])
    check_calendar(dates, error)
    check_order(dates, audit, error)
    try:
        return table.astype(float).asfreq("D")
    except (TypeError, ValueError) as cause:
        raise error(None, f"every column must hold numbers ({cause}). read_basin takes text too.") from None


def require_basin(basin: object) -> None:
    if not isinstance(basin, Basin):
        raise HydrokeError(
            f"Expected a Basin, not {type(basin).__name__}: pass it through hk.read_basin first."
        )


def same_river_record(one: Basin, other: Basin) -> bool:
    """Whether a water-balance model would read the same from both. Extra columns are only a network's."""
    return one.table.filter(QUANTITIES).equals(other.table.filter(QUANTITIES))


def numeric_table(values: Any, what: str) -> pd.DataFrame:
    table = on_dates(values.to_frame() if isinstance(values, pd.Series) else values, what).rename(columns=str)
    if table.empty or table.columns.has_duplicates or table.select_dtypes("number").shape != table.shape:
        raise HydrokeError(f"{what} must have numeric columns with distinct names.")
    if reserved := {"unit", "date"} & set(table):
        raise HydrokeError(
            f"A column of {what} is named {reserved.pop()!r}, as the results' own labels are. Rename it."
        )
    return table.astype(float).replace([np.inf, -np.inf], np.nan)


def measured_table(values: Any, what: str, accept: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Measured series with gaps for codes such as -999 and 9999, and notes on those."""
    table, audit = numeric_table(values, what), Audit(tuple(accept))
    for name, series in table.items():
        table[name] = without_codes(series, "series", repr(name), audit)
    return table, audit.notes
