"""A water-balance model, fitted to one basin."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from hydroke_torch.basin.forcing import WEATHER, ForcingRule
from hydroke_torch.basin.other_weather import ClimateChange, OtherWeatherRule
from hydroke_torch.basin.periods import MOST_SHORTFALL, Period
from hydroke_torch.basin.record import Basin, require_basin
from hydroke_torch.basin.split import Split, fitting_record
from hydroke_torch.calibration.fitting import ModelFit
from hydroke_torch.errors import AreaNeeded, HydrokeError
from hydroke_torch.models.model import COMPONENTS, WaterBalanceModel
from hydroke_torch.models.simulation import run_model, run_model_spun_up
from hydroke_torch.results.result import Result
from hydroke_torch.results.settings import CalibrationSettings


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """A water-balance model on one basin, as `calibrate` returns it.

    Attributes:
        basin: The record.
        model: The model, whose `name` is its column in `series`.
        settings: The options that it was made with.
        train: The period that it was fitted to, or None if nothing was fitted.
        test: The period that it was scored on, or None if it was fitted to the whole record.
        rule: How a record becomes its forcing.
        fit: How the search went: the `score`, the parameters `on_bounds`, and whether it is `degenerate`.
        series: By date, in mm/day: `observed`, the model's flow, its components (stores in mm), `rain` and `et`.
            `period` is "train" or "test" on the days that were scored.
        metrics: Skill by period, as from `skill`.
        notes: What was filled or assumed.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> fit = hk.calibrate(basin)
        >>> fit.parameters["bfi"], fit.flows().tail()
    """

    basin: Basin
    model: WaterBalanceModel
    settings: CalibrationSettings
    train: Period | None
    test: Period | None
    rule: ForcingRule
    fit: ModelFit
    series: pd.DataFrame
    metrics: pd.DataFrame
    notes: tuple[str, ...]

    kind = "Calibration"

    def __repr__(self) -> str:
        return f"Calibration({self.model.title} on {self.basin.name!r}, train {self.train}, test {self.test})"

    @property
    def parameters(self) -> dict[str, float]:
        """By name. docs/models.md gives their meanings and units."""
        return dict(self.fit.parameters)

    @property
    def calibrations(self) -> tuple["Calibration", ...]:
        """Itself alone, where a study may have several."""
        return (self,)

    @property
    def unit(self) -> tuple[str, float]:
        """The unit of the report's flows, and the factor from mm/day to it."""
        return self.basin.flow_unit, self.basin.flow_factor

    def _in_unit(self, unit: str) -> "Calibration":
        try:
            return replace(self, basin=self.basin.shown_in(unit))
        except AreaNeeded:
            raise HydrokeError(
                f"Flow in {unit} needs the basin's area, and this run was made without one. Run it again with --area."
            ) from None

    @property
    def split(self) -> Split | None:
        if self.train is None:
            return None
        return Split(
            self.basin, fitting_record(self.basin, self.train, self.test), self.train, self.test, self.rule
        )

    def stitch(self, compute: Callable[[Basin], pd.DataFrame]) -> pd.DataFrame:
        """`compute` on the record, such that training days owe nothing to the test period."""
        split = self.split
        return split.stitch(compute) if split else compute(self.basin)

    @property
    def components(self) -> pd.DataFrame:
        """The model's components on the days after warm-up: flows in mm/day, and stores in mm."""
        return self.series.filter(COMPONENTS)[self.stitch(self.rule.apply)["scored"]]

    def predict(self, basin: Basin) -> pd.DataFrame:
        """Flow and components in mm/day for another record of the same river, by the rules of `simulate`.

        `warmed_up` is False for its first year and where weather was filled. On the record's own days the
        model starts empty, as when it was fitted.
        """
        forcing = rule_for(self, basin).apply(basin)
        on_other_days = not basin.table.index.equals(self.basin.table.index)
        run = run_model_spun_up if on_other_days and fills_slowly(self) else run_model
        simulation = run(self.model, self.parameters, forcing).rename(columns={"flow": self.model.name})
        return simulation.assign(warmed_up=forcing["scored"])

    def flows(self) -> pd.DataFrame:
        """Daily flow in the basin's own unit, which each header states.

        `filled` is the observed flow with the model's in its gaps, and `is_filled` marks those days. The model's
        flow is left out during its warm-up, and on days whose weather was missing.
        """
        observed, modelled = self.series["observed"], self.series[self.model.name][self.components.index]
        filled = observed.fillna(modelled)
        table = self.basin.in_own_unit(
            pd.DataFrame({"observed": observed, self.model.name: modelled, "filled": filled})
        )
        return table.assign(is_filled=observed.isna() & filled.notna())


def rule_for(fit: Calibration, basin: Basin) -> OtherWeatherRule:
    """The rule by which other weather becomes this calibration's forcing. Weather that cannot be this river's is refused."""
    require_basin(basin)
    rule = OtherWeatherRule.of(fit.rule, fit.basin, ClimateChange())
    if basin is not fit.basin:
        rule.check_climate(basin)
    return rule


def fills_slowly(fit: Calibration) -> bool:
    """Whether the model, started empty, is still filling after its warm-up."""
    forcing = fit.rule.apply(fit.basin)
    year = forcing.index[forcing["scored"]][:365]
    empty, settled = (
        run(fit.model, fit.parameters, forcing)["flow"][year].sum() for run in (run_model, run_model_spun_up)
    )
    return bool(empty < (1 - MOST_SHORTFALL) * settled)


def weather_of(calibration: Calibration) -> pd.DataFrame:
    """Rain, `et` and perhaps temperature, as the model gets them."""
    return calibration.rule.apply(calibration.basin).filter(WEATHER)
