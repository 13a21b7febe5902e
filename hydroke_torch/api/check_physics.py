"""`check_physics`: the laws of water, for a study, a calibration or anyone's function."""

from hydroke_torch.api._experiments import Checkable, experiments_on
from hydroke_torch.basin.periods import PeriodLike
from hydroke_torch.basin.record import Basin
from hydroke_torch.progress import ProgressOption, reporting
from hydroke_torch.results.physics import Physics
from hydroke_torch.runtime import exact_inference


def check_physics(
    model: Checkable,
    basin: Basin | None = None,
    *,
    test: PeriodLike | None = None,
    flow_unit: str | None = None,
    progress: ProgressOption = None,
) -> Physics:
    """Check eight laws of water, and the response to another climate, by changing the weather.

    Args:
        model: A study, a calibration, or any function from a dated table of `rain`, `pet` (mm/day) and `temperature`
            (°C) to dated flow in mm/day. The function is called about 1,500 times, on up to seven years each time, and
            must give the same flow for the same weather.
        basin: The record whose weather is changed. A study or a calibration has its own.
        test: The period of the experiments, such as "1977:1989". A study or a calibration has its own.
        flow_unit: The unit that a function returns, such as "m3/s". Without it, a flow that cannot be the river's in
            mm/day, but could in another unit, is refused.
        progress: True for bars, or a function of a stage's name, the steps done and the steps in all.

    Returns:
        A `Physics`, whose `table` has a row for each model and `law`, with `holds`: True, False or missing.

    Example:
        >>> laws = hk.check_physics(lambda weather: 0.4 * weather["rain"].ewm(span=20).mean(), basin, test="1985:1988")
        >>> laws.table[["law", "holds"]]
    """
    with exact_inference(), reporting(progress) as report:
        return experiments_on(model, basin, test, flow_unit).laws(report)
