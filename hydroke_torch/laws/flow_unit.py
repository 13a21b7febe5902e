"""Whether a function's flow is in another unit than mm/day, judged by the river's own flow."""

from dataclasses import dataclass, replace

from hydroke_torch.basin.other_weather import ClimateChange
from hydroke_torch.basin.units import UNITS, mm_per_day
from hydroke_torch.errors import HydrokeError, NotTestable
from hydroke_torch.experiments.scenario import ModelUnderTest
from hydroke_torch.experiments.weather import ExperimentWeather, run_climates
from hydroke_torch.laws.rules import FEWEST_BUDGET_DAYS, LEEWAY

FAR = 2.0
"""A mean flow within this factor of the river's is taken as it is."""
LEAST_SPREAD = 0.2
"""Another unit is suspected only if the flow then has this share of the river's standard deviation."""
DELUGE = ClimateChange(rain=200)
"""Three times the rain. Even a dry basin sheds much of so much rain, and a flow in inches seems to shed under 4% of it."""


@dataclass(frozen=True)
class _Size:
    """A flow's `mean` and `spread` over the river's, and the share of the rain and of a deluge that it returns."""

    mean: float
    spread: float
    of_rain: float
    of_deluge: float

    def is_possible(self, mm_per_unit: float, most_runoff: float) -> bool:
        """Whether, in that unit, it has at least half of the river's water and makes none."""
        returned = mm_per_unit * max(self.of_rain, self.of_deluge)
        return mm_per_unit * self.mean >= 1 / FAR and returned <= (1 + LEEWAY) * most_runoff


def check_unit(model: ModelUnderTest, weather: ExperimentWeather, area_km2: float | None) -> None:
    """Refuse a flow that is impossible in mm/day and possible in another unit. Any other is the laws' to judge."""
    size = _measure(model, weather)
    if size is None or 1 / FAR < size.mean < FAR or size.is_possible(1, weather.most_runoff):
        return
    if area_km2:
        units = {unit: mm_per_day(unit, area_km2) for unit in UNITS["flow"]}
    else:
        units = {"in/day": mm_per_day("in/day", None)}
        if size.of_deluge > FAR * weather.most_runoff:
            units["m3/s or cfs"] = 1 / max(size.of_rain, size.of_deluge)
    units["m/day"] = 1000
    suspects = [
        unit
        for unit, mm_per_unit in units.items()
        if size.is_possible(mm_per_unit, weather.most_runoff) and mm_per_unit * size.spread >= LEAST_SPREAD
    ]
    if suspects:
        raise HydrokeError(
            f"The function's flow averages {size.mean:.3g} times the river's, so it is probably not in mm/day: it "
            f"would suit {' or '.join(suspects)}. Convert it, or state its unit, as in flow_unit='m3/s'. If it is in "
            "mm/day and that far off, say flow_unit='mm/day'."
        )


def _measure(model: ModelUnderTest, weather: ExperimentWeather) -> _Size | None:
    """The size of the model's flow on all days with observed flow, or None if those make no year."""
    if weather.observed is None:
        return None
    gauged = weather.daily.join(weather.observed.rename("flow"))[["rain", "flow"]].dropna()
    try:
        (flows,) = run_climates(model, replace(weather, test=gauged.index), [ClimateChange(), DELUGE])
    except NotTestable:
        return None
    flow = flows[ClimateChange()]
    rain, observed = gauged["rain"][flow.index], gauged["flow"][flow.index]
    if len(flow) < FEWEST_BUDGET_DAYS or not rain.sum() or not observed.std():
        return None
    return _Size(
        mean=flow.mean() / observed.mean(),
        spread=flow.std() / observed.std(),
        of_rain=flow.sum() / rain.sum(),
        of_deluge=(flows[DELUGE] - flow).sum() / (rain.sum() * DELUGE.rain / 100),
    )
