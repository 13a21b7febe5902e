"""A calibration as something to judge networks against."""

from dataclasses import replace
from functools import partial

import pandas as pd

from hydroke_torch.basin.baseflow_filter import filter_baseflow
from hydroke_torch.basin.record import Basin
from hydroke_torch.metrics import nse
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.models.simulation import run_model
from hydroke_torch.models.soundness import absent_stores, degenerate_split
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.stores.rules import LEAST_NSE
from hydroke_torch.verdict.evidence import MAIN, RequiredSkill, Yardstick

FILTER = "a digital filter"


def yardsticks_of(calibration: Calibration, observed: pd.Series | None = None) -> dict[str, Yardstick]:
    """The model's components, those of its near-equal fits, and a digital filter's.

    A model that has never met a flow record is scored against `observed`.
    """
    model, rule, series = calibration.model, calibration.rule, calibration.series
    main = model_yardstick(calibration, observed)
    found = {MAIN: main}

    def simulated(parameters: dict[str, float], record: Basin) -> pd.DataFrame:
        return run_model(model, parameters, rule.apply(record))

    alternatives = calibration.fit.alternatives
    near_equal = {} if alternatives is None else alternatives.drop(columns="score").to_dict("index")
    for name, parameters in near_equal.items():
        table = calibration.stitch(partial(simulated, parameters))
        if not degenerate_split(model, table[series["period"] == "train"]):
            found[name] = _like(main, calibration, table, None)
    if series["observed"].notna().any():
        filtered = calibration.stitch(lambda record: filter_baseflow(record.table["flow"]))
        found[FILTER] = _like(main, calibration, filtered, None)
    return found


def model_yardstick(calibration: Calibration, observed: pd.Series | None = None) -> Yardstick:
    """The calibrated model alone, with its own conditions for a verdict."""
    model, degenerate = calibration.model, calibration.fit.degenerate
    obstacle = f"{model.title}'s split is degenerate, as {degenerate}" if degenerate else None
    bare = Yardstick(calibration.components, None, _fits(calibration, observed), obstacle)
    return _like(bare, calibration, calibration.series, model.name)


def _like(main: Yardstick, calibration: Calibration, table: pd.DataFrame, model: str | None) -> Yardstick:
    """Other components, on the days of `main` and under its conditions."""
    components = table.filter(COMPONENTS).reindex(main.components.index)
    fitted = components[calibration.train.covers(components.index)] if calibration.train else components
    return replace(
        main, components=components, model=model, absent=absent_stores(calibration.model.title, fitted)
    )


def _fits(calibration: Calibration, observed: pd.Series | None) -> tuple[RequiredSkill, ...]:
    names, model = {"train": "training", "test": "test"}, calibration.model
    scores = {names[row.period]: row.nse for row in calibration.metrics.itertuples()}
    if not scores and observed is not None:
        days = calibration.components.index.intersection(observed.dropna().index)
        if len(days):
            scores["test"] = nse(observed=observed[days], simulated=calibration.series[model.name])
    return tuple(RequiredSkill(model.title, period, score, LEAST_NSE) for period, score in scores.items())
