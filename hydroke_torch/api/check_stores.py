"""`check_stores`: the store experiments, for a study, a calibration or anyone's function."""

from hydroke_torch.api._experiments import Checkable, experiments_on
from hydroke_torch.basin.periods import PeriodLike
from hydroke_torch.basin.record import Basin
from hydroke_torch.progress import ProgressOption, reporting
from hydroke_torch.results.stores import Stores
from hydroke_torch.runtime import exact_inference
from hydroke_torch.stores.rules import LEAST_NSE, check_least_nse


def check_stores(
    model: Checkable,
    basin: Basin | None = None,
    *,
    test: PeriodLike | None = None,
    flow_unit: str | None = None,
    least_nse: float | None = LEAST_NSE,
    progress: ProgressOption = None,
) -> Stores:
    """Measure what a model does with an added storm: whether it acts as a slow store, a soil and a snowpack do.

    Args:
        model: A study, a calibration, or any function from a dated table of `rain`, `pet` (mm/day) and `temperature`
            (°C) to dated flow in mm/day. The function is called about 500 times, on up to seven years each time, and
            must give the same flow for the same weather.
        basin: The record whose weather is changed. A study or a calibration has its own.
        test: The period of the experiments, such as "1977:1989". A study or a calibration has its own.
        flow_unit: The unit that a function returns, such as "m3/s". Without it, a flow that cannot be the river's in
            mm/day, but could in another unit, is refused.
        least_nse: A model whose NSE in that period is lower is not tested. None tests it however it fits.
        progress: True for bars, or a function of a stage's name, the steps done and the steps in all.

    Returns:
        A `Stores`, whose `table` has a row for each model and `store`, with the `effect` and `present`: True, False or
        missing.

    Example:
        >>> stores = hk.check_stores(hk.calibrate(basin))
        >>> stores.table[["store", "effect", "low", "high", "present"]]
    """
    check_least_nse(least_nse)
    with exact_inference(), reporting(progress) as report:
        return experiments_on(model, basin, test, flow_unit).stores(least_nse, report)[0]
