"""A degree-day snow store, which can stand in front of any model."""

import numpy as np

from hydroke_torch.compiling import compiled
from hydroke_torch.models.model import POSITIVE, Parameter

SNOW_RAMP = 2.0
"""Precipitation turns from snow to rain over this many °C, so that the threshold has a gradient."""
SNOW_PARAMETERS = {
    "snow_threshold": Parameter("temperature of snowfall and melt, °C", 0.0, (-3.0, 3.0), (-20.0, 20.0)),
    "melt_factor": Parameter("melt, mm per °C and day", 3.0, (0.5, 8.0), POSITIVE),
}
SNOW = tuple(SNOW_PARAMETERS)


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
