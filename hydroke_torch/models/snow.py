"""A degree-day snow store, which can stand in front of any model."""

import math

import numpy as np

from hydroke_torch.compiling import compiled
from hydroke_torch.models.model import Parameter

SNOW_RAMP = 2.0
"""Precipitation turns from snow to rain over this many °C, so that the threshold has a gradient."""
SNOW_PARAMETERS = {
    "snow_threshold": Parameter("temperature of snowfall and melt, °C", 0.0, (-3.0, 3.0), (-20.0, 20.0)),
    "melt_factor": Parameter("melt, mm per °C and day", 3.0, (0.5, 8.0), (0.0, math.inf)),
}
SNOW = tuple(SNOW_PARAMETERS)


@compiled
def run_snow(
    threshold: float, melt_factor: float, rain: np.ndarray, temperature: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The water that reaches the ground and the end-of-day snowpack, both (runs, days) like the weather."""
    water, snowpack = np.empty(rain.shape), np.empty(rain.shape)
    for run in range(len(rain)):
        pack = start[run]
        for day in range(rain.shape[1]):
            warmth = temperature[run, day] - threshold
            snowfall = rain[run, day] * min(max(0.5 - warmth / SNOW_RAMP, 0.0), 1.0)
            left = max(pack + snowfall - melt_factor * max(warmth, 0.0), 0.0)
            water[run, day], snowpack[run, day] = rain[run, day] + pack - left, left
            pack = left
    return water, snowpack
