"""A calibration as something to judge networks against."""

from collections.abc import Callable

import pandas as pd

from hydroke_torch.analysis.baseflow_filter import filter_baseflow
from hydroke_torch.analysis.evidence import MAIN, Fit
from hydroke_torch.analysis.subject import Yardstick
from hydroke_torch.analysis.verdict import LEAST_NSE
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.split import Split, fitting_record
from hydroke_torch.metrics import nse
from hydroke_torch.models.awbm import MODEL
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.models.simulation import WEATHER, ModelSimulator, simulate
from hydroke_torch.models.soundness import absent_stores, degenerate_split
from hydroke_torch.study.calibration import Calibration

FILTER = "a digital filter"


def weather_of(calibration: Calibration) -> pd.DataFrame:
    """Rain, `et` and perhaps temperature, as the model gets them."""
    return calibration.rule.apply(calibration.basin).filter(WEATHER)


def yardsticks_of(calibration: Calibration, observed: pd.Series | None = None) -> dict[str, Yardstick]:
    """The model's components, those of its near-equal fits, and a digital filter's.

    A model that has never met a flow record is scored against `observed`.
    """
    basin, rule, series = calibration.basin, calibration.rule, calibration.series
    forcing, days = rule.apply(basin), calibration.components.index
    fitted_days = days[calibration.train.covers(days)] if calibration.train else days
    fits, degenerate = _fits(calibration, observed), calibration.fit.degenerate
    obstacle = degenerate and f"{MODEL.title}'s split is degenerate, as {degenerate}"

    def yardstick(table: pd.DataFrame, parameters: dict[str, float] | None) -> Yardstick:
        components = table.filter(COMPONENTS).reindex(days)
        model = None if parameters is None else ModelSimulator(MODEL, parameters, forcing)
        return Yardstick(components, model, fits, obstacle, absent_stores(components.loc[fitted_days]))

    found = {MAIN: yardstick(series, calibration.parameters)}
    alternatives = calibration.fit.alternatives
    for name, row in () if alternatives is None else alternatives.drop(columns="score").iterrows():
        own = row.to_dict()
        table = _stitched(calibration, lambda record, own=own: simulate(MODEL, own, rule.apply(record)))  # type: ignore[misc]
        if not degenerate_split(table[series["period"] == "train"]):
            found[name] = yardstick(table, own)
    if series["observed"].notna().any():
        found[FILTER] = yardstick(
            _stitched(calibration, lambda record: filter_baseflow(record.table["flow"])), None
        )
    return found


def _stitched(calibration: Calibration, compute: Callable[[Basin], pd.DataFrame]) -> pd.DataFrame:
    basin, train, test = calibration.basin, calibration.train, calibration.test
    if train is None:
        return compute(basin)
    return Split(basin, fitting_record(basin, train, test), train, test, calibration.rule).stitch(compute)


def _fits(calibration: Calibration, observed: pd.Series | None) -> tuple[Fit, ...]:
    names = {"train": "training", "test": "test"}
    scores = {names[row.period]: row.nse for row in calibration.metrics.itertuples()}
    if not scores and observed is not None:
        days = calibration.components.index.intersection(observed.dropna().index)
        if len(days):
            scores["test"] = nse(observed=observed[days], simulated=calibration.series[MODEL.name])
    return tuple(Fit(MODEL.title, period, score, LEAST_NSE) for period, score in scores.items())
