"""What can stand in front of any model: a degree-day snow store, and a factor on evaporation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hydroke_torch.errors import HydrokeError, require_choice, require_within
from hydroke_torch.models.model import POSITIVE, Parameter
from hydroke_torch.numerics import compiled

SNOW_RAMP = 2.0
"""Precipitation turns from snow to rain over this many °C, so that the threshold has a gradient."""
SNOW_PARAMETERS = {
    "snow_threshold": Parameter("temperature of snowfall and melt, °C", 0.0, (-3.0, 3.0), (-20.0, 20.0)),
    "melt_factor": Parameter("melt, mm per °C and day", 3.0, (0.5, 8.0), POSITIVE),
}
SNOW = tuple(SNOW_PARAMETERS)

ADDED = {"et_factor": Parameter("multiplier of evaporation", 1.0, (0.5, 2.0), POSITIVE), **SNOW_PARAMETERS}


@compiled
def snow_step(pack: float, precipitation: float, warmth: float, melt_factor: float) -> float:
    """The snowpack after a day that is `warmth` degrees above the threshold."""
    snowfall = precipitation * min(max(0.5 - warmth / SNOW_RAMP, 0.0), 1.0)
    return max(pack + snowfall - melt_factor * max(warmth, 0.0), 0.0)


@compiled
def run_snow(
    threshold: float, melt_factor: float, rain: np.ndarray, temperature: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The water that reaches the ground and the end-of-day snowpack, both (runs, days) like the weather."""
    water, snowpack = np.empty(rain.shape), np.empty(rain.shape)
    for run in range(len(rain)):
        pack = start[run]
        for day in range(rain.shape[1]):
            left = snow_step(pack, rain[run, day], temperature[run, day] - threshold, melt_factor)
            water[run, day], snowpack[run, day] = rain[run, day] + pack - left, left
            pack = left
    return water, snowpack


def check_values(values: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> None:
    """Refuse numbers or arrays that `parameters` do not allow."""
    for name, value in values.items():
        require_choice("parameter", name, parameters)
        for extreme in (np.min(value), np.max(value)):
            require_within(name, float(extreme), *parameters[name].limits)
        if not np.isfinite(value).all():
            raise HydrokeError(f"{name} must be finite.")
        other = parameters[name].shares_with
        if other and other in values and np.max(np.add(value, values[other])) > 1 + 1e-6:
            raise HydrokeError(f"{other} + {name} must not exceed 1: they are shares of one whole.")
