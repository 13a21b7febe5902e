"""Networks that were trained elsewhere, beside a calibration that is made here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import pandas as pd
import torch
from torch import nn

from hydroke_torch.data.basin import Basin
from hydroke_torch.instrument.feed import Forward
from hydroke_torch.instrument.hooks import Recorder
from hydroke_torch.metrics import skill_table
from hydroke_torch.progress import silent
from hydroke_torch.runtime import one_thread
from hydroke_torch.simulators.declaring import Declaration
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.examination import Examination
from hydroke_torch.study.examining import examine
from hydroke_torch.study.pipeline import calibrated
from hydroke_torch.study.settings import Settings
from hydroke_torch.study.trials import numeric_table

_TRIAL_DAYS = 45


@dataclass(frozen=True, eq=False)
class Brought:
    """The arguments of `examine` that describe networks in one basin."""

    networks: Sequence[nn.Module]
    inputs: pd.DataFrame
    layers: tuple[str, ...]
    window: int | None
    declare: Mapping[str, Declaration]
    forward: Forward | None = None

    @torch.no_grad()
    def forecast(self, inputs: pd.DataFrame) -> pd.Series:
        """That of the first network, which an examination shows."""
        table = numeric_table(inputs, "inputs")
        recorder = Recorder.of(self.networks[0], table, self.layers, forward=self.forward, window=self.window)
        flow = Recorder(recorder.feed, ()).run(self.networks[0])[0]
        return pd.Series(flow.cpu().numpy(), recorder.dates)

    def fingerprint(self) -> bytes:
        """A `forward` is known by what it gives on a few days."""
        complete = self.inputs.dropna().iloc[: (self.window or 0) + _TRIAL_DAYS]
        with one_thread():
            tried = self.forecast(complete.set_axis(pd.date_range("2001-01-01", periods=len(complete))))
        weights = [
            value.cpu().double().numpy() for one in self.networks for value in one.state_dict().values()
        ]
        arrays = [*weights, pd.util.hash_pandas_object(self.inputs).to_numpy(), tried.to_numpy()]
        words = repr((self.layers, self.window, sorted(self.declare.items()), list(self.inputs)))
        return words.encode() + b"".join(array.tobytes() for array in arrays)


@dataclass(frozen=True, eq=False)
class Judged:
    """`series` and `metrics` are as a study's."""

    examination: Examination
    calibrations: Sequence[Calibration]
    series: pd.DataFrame
    metrics: pd.DataFrame


def judge_brought(basin: Basin, settings: Settings, brought: Brought) -> Judged:
    assert settings.train is not None and settings.test is not None
    flow = basin.table["flow"]
    with one_thread():
        _, calibrations = calibrated(basin, settings.model, asdict(settings), silent)
        found = examine(
            brought.networks,
            brought.inputs,
            calibrations,
            observed=flow,
            train=settings.train,
            test=settings.test,
            layer=brought.layers,
            window=brought.window,
            declare=brought.declare,
            forward=brought.forward,
            controls=settings.controls,
            laws=settings.laws,
            seed=settings.seed,
            name=basin.name,
        )
        flows = {one.model.name: one.series[one.model.name] for one in calibrations}
        flows |= {"network": brought.forecast(brought.inputs), "persistence": flow.shift(1)}
    series = calibrations[0].series[["observed", "period"]].assign(**flows)
    series["period"] = series["period"].where(series.notna().all(axis=1), "")
    return Judged(found, calibrations, series, skill_table(series, list(flows)))
