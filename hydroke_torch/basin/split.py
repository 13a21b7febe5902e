"""A record divided for fitting and testing, so that no fit can see the test period."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from hydroke_torch.basin.forcing import ForcingRule, fit_forcing, running_days
from hydroke_torch.basin.periods import Period, PeriodLike, split_periods
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError

FEWEST_TRAINING_DAYS = 100


@dataclass(frozen=True, eq=False)
class Split:
    """A record and its periods. Fits read only `fitting`: `basin` without the test period and all that follows training."""

    basin: Basin
    fitting: Basin
    train: Period
    test: Period | None
    rule: ForcingRule

    def stitch(self, compute: Callable[[Basin], pd.DataFrame]) -> pd.DataFrame:
        """`compute` on the whole record, but on training days as it comes out without the test period."""
        whole, fitted = compute(self.basin), compute(self.fitting)
        parts = [whole[~self.train.covers(whole.index)], fitted[self.train.covers(fitted.index)]]
        return pd.concat(parts).sort_index()

    def label(self, scored: pd.Series) -> pd.Series:
        """For each day "train" or "test" where it is `scored`, and otherwise an empty string."""
        labels = pd.Series("", scored.index, name="period")
        for name, period in (("train", self.train), ("test", self.test)):
            if period is None:
                continue
            labels[scored & period.covers(scored.index)] = name
            if not (labels == name).any():
                raise HydrokeError(f"No day of the {name} period {period} has everything that is needed.")
        return labels


def fitting_record(basin: Basin, train: Period, test: Period | None) -> Basin:
    dates = basin.table.index
    until_trained = dates <= train.last
    return basin.keeping(until_trained & ~test.covers(dates) if test else until_trained)


def split_record(
    basin: Basin,
    train: PeriodLike | None,
    test: PeriodLike | None,
    columns: tuple[str, ...],
    warmup_days: int,
    whole_record: bool = False,
) -> Split:
    basin.require("flow")
    dates = basin.table.index
    usable = scorable_days(basin, columns, warmup_days)
    exists, after = f"The record runs from {basin.span}; ", f"after {warmup_days} days of warm-up"
    if len(usable):
        exists += f"{after}, flow and weather exist from {usable[0].date()} to {usable[-1].date()}."
    else:
        exists += f"no day has flow, {' and '.join(columns)} {after}."
    if whole_record and len(usable):
        training, testing = Period(usable[0], usable[-1]), None
    else:
        training, testing = split_periods(usable, train, test, exists)
    fitting = fitting_record(basin, training, testing)
    days = scorable_days(fitting, columns, warmup_days)
    flow = basin.table["flow"].loc[days[training.covers(days)]]
    if len(flow) < FEWEST_TRAINING_DAYS:
        raise HydrokeError(
            f"The training period {training} has {len(flow)} days that can be scored, and at least "
            f"{FEWEST_TRAINING_DAYS} are needed. {exists}"
        )
    if flow.nunique() == 1:
        raise HydrokeError(f"The flow column is {flow.iloc[0]:g} on every training day.")
    rule = fit_forcing(basin.keeping(training.covers(dates)), columns, warmup_days)
    return Split(basin, fitting, training, testing, rule)


def scorable_days(basin: Basin, columns: tuple[str, ...], warmup_days: int) -> pd.DatetimeIndex:
    _, scored = running_days(basin.table[list(columns)], warmup_days)
    return basin.table.index[scored & basin.table["flow"].notna().to_numpy()]
