"""One basin's daily record."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.data.units import mm_per_day
from hydroke_torch.errors import HydrokeError

QUANTITIES = ("rain", "temperature", "pet", "flow")


@dataclass(frozen=True, eq=False, repr=False)
class Basin:
    """A daily record, as `read_basin` makes it.

    `table` has a row for every calendar day, NaN where nothing is known, and those of `rain`, `pet`,
    `flow` (mm/day) and `temperature` (°C) that exist. `flow_unit` is the unit to show results in.
    `sources` says where each column came from, and `notes` what was dropped or assumed.
    """

    table: pd.DataFrame
    name: str = "basin"
    area_km2: float | None = None
    latitude: float | None = None
    flow_unit: str = "mm/day"
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    accept: Sequence[str] = ()

    def __post_init__(self) -> None:
        table = on_dates(self.table, "A basin's table").astype(float)
        if table.empty:
            raise HydrokeError("The record has no days.")
        object.__setattr__(self, "table", table.asfreq("D"))
        object.__setattr__(
            self, "accept", (self.accept,) if isinstance(self.accept, str) else tuple(self.accept)
        )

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
        table = self.table[days].reindex(self.table.index)
        return self.unchecked(**{**vars(self), "table": table})

    def fingerprint(self) -> str:
        """A hash of every figure that a study reads."""
        header = repr((self.span, list(self.table), self.area_km2, self.latitude, self.flow_unit))
        values = np.ascontiguousarray(self.table.fillna(np.inf).to_numpy())
        return hashlib.sha256(header.encode() + values.tobytes()).hexdigest()


def on_dates(table: pd.DataFrame, what: str) -> pd.DataFrame:
    """`table` sorted on an index of plain, distinct dates."""
    if not isinstance(getattr(table, "index", None), pd.DatetimeIndex):
        raise HydrokeError(f"{what} must be a pandas table with dates as its index.")
    dates = table.index.tz_localize(None).normalize().as_unit("s").rename("date")
    if dates.has_duplicates:
        raise HydrokeError(f"{what} has more than one row for {dates[dates.duplicated()][0].date()}.")
    return table.set_axis(dates).sort_index()


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], np.asarray(mask, dtype=int), [0]])))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def days(count: int) -> str:
    return f"{count:,} day{'s' * (count != 1)}"
