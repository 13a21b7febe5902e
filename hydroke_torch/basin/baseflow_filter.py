"""A split of observed flow into baseflow and surface flow that owes nothing to a water-balance model."""

import numpy as np
import pandas as pd

from hydroke_torch.basin.date_checks import on_dates
from hydroke_torch.basin.periods import runs

PADDING_DAYS = 30


def filter_baseflow(flow: pd.Series, alpha: float = 0.925) -> pd.DataFrame:
    """`baseflow` and `surface_flow` by Lyne and Hollick's (1979) filter: forwards, backwards, forwards.

    A pass takes the quick flow f(t) = α f(t-1) + (1 + α) (Q(t) - Q(t-1)) / 2, held between 0 and Q(t), out of the flow Q.
    Each unbroken stretch is filtered alone, with 30 days mirrored at its ends.

    Args:
        flow: Daily flow by date, in any unit.
        alpha: The filter's parameter, from 0 to 1. A higher one gives less baseflow.

    Returns:
        The two parts by date, in the flow's unit.

    Example:
        >>> hk.filter_baseflow(basin.table["flow"])["baseflow"]
    """
    flow = on_dates(flow, "The flow").asfreq("D")
    base = np.full(len(flow), np.nan)
    for start, stop in runs(flow.notna().to_numpy()):
        values = np.pad(flow.to_numpy()[start:stop], PADDING_DAYS, mode="reflect").tolist()
        forwards = _one_pass(values, alpha)
        backwards = _one_pass(forwards[::-1], alpha)[::-1]
        base[start:stop] = _one_pass(backwards, alpha)[PADDING_DAYS:-PADDING_DAYS]
    return pd.DataFrame({"surface_flow": flow - base, "baseflow": base})


def _one_pass(flow: list[float], alpha: float) -> list[float]:
    quick, base, gain = 0.0, flow[:1], (1 + alpha) / 2
    for before, today in zip(flow, flow[1:], strict=False):
        quick = alpha * quick + gain * (today - before)
        quick = 0.0 if quick < 0.0 else quick  # min and max would take most of the time
        quick = today if today < quick else quick
        base.append(today - quick)
    return base
