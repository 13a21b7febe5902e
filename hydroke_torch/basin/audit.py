"""The names of the checks, and the log of what they waive, drop and remark on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hydroke_torch.basin.periods import days
from hydroke_torch.errors import HydrokeError, require_choice

CHECKS = (
    "climate",
    "codes",
    "date-order",
    "dry-days",
    "gauges",
    "impossible",
    "latitude",
    "negative-flow",
    "pet-total",
    "rain-total",
    "runoff",
    "stations",
    "steps",
    "stuck",
    "swapped",
)


@dataclass(frozen=True, eq=False)
class Dropped:
    """The `dates` on which a value of `quantity` was given but is not used, and the `reason`."""

    quantity: str
    dates: pd.DatetimeIndex
    reason: str


class Remark(str):
    """A note on the table as it stands. It is made afresh when the table changes; other notes are history."""


@dataclass
class Audit:
    """The checks that the user waives, and what has been found so far."""

    accept: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)

    def fail(self, check: str, problem: str, error: Callable[[str], Exception] = HydrokeError) -> None:
        """Refuse the record, unless `check` is waived. A waiver goes into the notes, for a report's readers."""
        if check not in self.accept:
            raise error(f"{problem} If the record is right, accept {check!r} (--accept {check}).")
        self.remark(f"The check {check!r} is waived. It found: {problem}")

    def remark(self, text: str) -> None:
        self.notes.append(Remark(text))

    def drop(self, values: pd.Series, bad: np.ndarray, quantity: str, label: str, reason: str) -> pd.Series:
        """Dated `values` with gaps where they are `bad`."""
        if not bad.any():
            return values
        dates = pd.DatetimeIndex(values.index[bad]).unique().sort_values()
        self.dropped.append(Dropped(quantity, dates, reason))
        listed = ", ".join(dates[:5].strftime("%Y-%m-%d")) + (", ..." if len(dates) > 5 else "")
        self.notes.append(f"Left out of {label} as {reason}, on {days(len(dates))}: {listed}.")
        return values.mask(bad)


def accepted(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """The checks that `names` waives. A misspelt one is an error."""
    text = names if isinstance(names, str) else " ".join(map(str, names or ()))
    checks = re.findall(r"[^\s,;|]+", text.lower().replace("_", "-"))
    for check in checks:
        require_choice("check", check, CHECKS)
    return tuple(dict.fromkeys(checks))
