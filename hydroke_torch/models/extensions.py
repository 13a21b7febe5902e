"""What can stand in front of any model: a degree-day snow store, and a factor on evaporative demand.

Each day, with precipitation P, temperature T and a snowpack N in mm of water:

    snowfall = P clip(1/2 - (T - snow_threshold) / 2, 0, 1)
    N' = max(N + snowfall - melt_factor max(T - snow_threshold, 0), 0)
    the model's water = P + N - N'
    the model's demand = et_factor × the demand

The melt is by degree-days, as in HBV (Seibert & Vis 2012). Unlike that, snow turns to rain gradually, and the pack
holds no liquid water, refreezes nothing and has no correction of snowfall.
"""

import numpy as np

from hydroke_torch.models.model import POSITIVE, Parameter
from hydroke_torch.numerics import compiled

ADDED = {
    "et_factor": Parameter("multiplier of evaporation", 1.0, (0.5, 2.0), POSITIVE),
    "snow_threshold": Parameter("temperature of snowfall and melt, °C", 0.0, (-3.0, 3.0), (-20.0, 20.0)),
    "melt_factor": Parameter("melt, mm per °C and day", 3.0, (0.5, 8.0), POSITIVE),
}
SNOW = ("snow_threshold", "melt_factor")
SNOW_RAMP = 2.0
"""The °C over which precipitation turns from snow to rain, so that the threshold has a gradient."""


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
