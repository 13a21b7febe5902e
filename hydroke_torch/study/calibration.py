"""A water-balance model, fitted to one basin."""

from dataclasses import dataclass

import pandas as pd

from hydroke_torch.calibration.fitting import ModelFit
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.forcing import ForcingRule
from hydroke_torch.data.periods import Period
from hydroke_torch.data.split import fitting_record
from hydroke_torch.errors import HydrokeError
from hydroke_torch.models.awbm import MODEL
from hydroke_torch.models.awbm.module import AWBM
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.models.simulation import simulate
from hydroke_torch.study.run import Run
from hydroke_torch.study.settings import CalibrationSettings


def require_basin(basin: object) -> None:
    if not isinstance(basin, Basin):
        raise HydrokeError(
            f"Expected a Basin, not {type(basin).__name__}: pass it through hk.read_basin first."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Run):
    """AWBM on one basin. `series` and `metrics` are in mm/day; `notes` say what was filled or assumed."""

    basin: Basin
    settings: CalibrationSettings
    train: Period | None
    test: Period
    rule: ForcingRule
    fit: ModelFit
    series: pd.DataFrame
    metrics: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Calibration({self.basin.name!r}, train {self.train}, test {self.test})"

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.fit.parameters)

    @property
    def model(self) -> AWBM:
        return AWBM(**self.parameters)

    @property
    def components(self) -> pd.DataFrame:
        """The model's components on the days after warm-up."""
        scored = self.rule.apply(self.basin)["scored"]
        if self.train:  # training that follows the test period warms up afresh
            fitted = self.rule.apply(fitting_record(self.basin, self.train, self.test))["scored"]
            scored = scored.mask(self.train.covers(scored.index), fitted)
        return self.series.filter(COMPONENTS)[scored]

    def predict(self, basin: Basin) -> pd.DataFrame:
        """Flow and components in mm/day for another record of the same river.

        The model starts empty, so `warmed_up` is False for its first year and where weather was filled.
        """
        require_basin(basin)
        forcing = self.rule.apply(basin)
        simulation = simulate(MODEL, self.parameters, forcing).rename(columns={"flow": "awbm"})
        return simulation.assign(warmed_up=forcing["scored"])
