"""AWBM compiled for the CPU: one run with all its stores, and a whole generation at once. module.py has the equations."""

import math
from collections.abc import Mapping

import numpy as np

from hydroke_torch.models.awbm.parameters import MAX_DELAY, PARAMETERS
from hydroke_torch.models.extensions import SNOW_RAMP, snow_step
from hydroke_torch.models.model import SERIES
from hydroke_torch.models.population import ET, RAIN, RESTART, SCORED, TARGET, TEMPERATURE, deliver
from hydroke_torch.numerics import aligned_zeros, compiled

STORES = ("soil", "soil", "soil", "slow", "quick") + ("quick",) * 2 * MAX_DELAY
"""The last ten are the baseflow and the surface flow that the delay will deliver in 1 to 5 days."""
_SLOW, _QUICK, _BASEFLOW_DUE, _SURFACE_FLOW_DUE = 3, 4, 5, 5 + MAX_DELAY

LANES = 136
"""The candidates in a block. Rows of a fixed width let the compiler prove that they never overlap, and a power of two
would make them collide in the cache."""

# Where each row of a block starts. The parameters come first, in the order of PARAMETERS.
A1, A2, C1, C2, C3, BFI, K_BASE, K_SURFACE, DELAY, ET_FACTOR, THRESHOLD, MELT = range(0, 12 * LANES, LANES)
A3, TO_BASE, TO_SURFACE, FLOW, THAW, SSE, SUM, SQUARES, PRODUCTS = range(12 * LANES, 21 * LANES, LANES)
TAPS = 21 * LANES  # a row for each lag, with the share of the flow that the delay moves so far
S1, S2, S3, BASEFLOW, SURFACE_FLOW, SNOW, DUE = range(27 * LANES, 34 * LANES, LANES)
BLOCK = DUE + (MAX_DELAY + 1) * LANES  # from DUE on, the flow that arrives in 1, 2, ... days
NEAR = 2
"""The longest delay of most rivers, in days. Longer lags are passed over unless a candidate has one."""


@compiled
def run_awbm(parameters: np.ndarray, water: np.ndarray, et: np.ndarray, start: np.ndarray) -> np.ndarray:
    a1, a2, c1, c2, c3, bfi, k_base, k_surface, delay = parameters[:9]
    areas, capacities = (a1, a2, 1.0 - a1 - a2), (c1, c2, c3)
    shares = np.maximum(1.0 - np.abs(delay - np.arange(MAX_DELAY + 1)), 0.0)  # of the two nearest whole days
    stores, table = start.copy(), np.empty((len(water), len(SERIES) + len(start)))
    for day in range(len(water)):
        excess = soil_moisture = actual_et = 0.0
        for store in range(3):
            evaporated = min(et[day], stores[store] + water[day])
            wetted = stores[store] + water[day] - evaporated
            stores[store] = min(wetted, capacities[store])
            excess += areas[store] * (wetted - stores[store])
            soil_moisture += areas[store] * stores[store]
            actual_et += areas[store] * evaporated
        slow, quick = stores[_SLOW] + bfi * excess, stores[_QUICK] + (1.0 - bfi) * excess
        stores[_SLOW], stores[_QUICK] = k_base * slow, k_surface * quick
        baseflow = deliver(stores, _BASEFLOW_DUE, shares, (1.0 - k_base) * slow)
        surface_flow = deliver(stores, _SURFACE_FLOW_DUE, shares, (1.0 - k_surface) * quick)
        series = surface_flow + baseflow, surface_flow, baseflow, excess, soil_moisture, actual_et
        for column, value in enumerate(series):
            table[day, column] = value
        for store in range(len(stores)):
            table[day, len(series) + store] = stores[store]
    return table


def population_sums(
    population: Mapping[str, np.ndarray], days: np.ndarray, root: bool = False, moments: bool = False
) -> np.ndarray:
    """For each candidate, Σ(s - o)² over the scored days and, with `moments`, Σs, Σs² and Σso.

    The simulated s is flow, or with `root` its square root. Returns (4, candidates).
    """
    count = len(population["a1"])
    values = np.zeros((len(PARAMETERS), LANES * math.ceil(count / LANES)))
    for row, (name, parameter) in enumerate(PARAMETERS.items()):
        values[row, :count] = population.get(name, parameter.default)
    width = 8 * math.ceil(count / 8)  # whole vectors run faster than a ragged end
    values[:, count:width] = values[:, :1]
    flags = ("melt_factor" in population, "delay" in population, root, moments)
    blocks = [
        _score_block(values[:, first : first + LANES].ravel(), width - first, days, *flags).reshape(4, LANES)
        for first in range(0, count, LANES)
    ]
    return np.concatenate(blocks, axis=1)[:, :count]


@compiled
def _score_block(
    values: np.ndarray, count: int, days: np.ndarray, snow: bool, delayed: bool, root: bool, moments: bool
) -> np.ndarray:
    """The sums of `population_sums` for one block of candidates, whose parameters are `values`.

    `b` is the block: a row for each parameter, store and sum, so that b[C1 + i] is the c1 of candidate i.
    """
    lanes = min(count, LANES)  # with a constant the loops would be unrolled, not vectorised
    b = aligned_zeros(BLOCK)
    for row in range(A3):
        b[row] = values[row]
    least_factor, longest_delay, all_rain_above = b[ET_FACTOR], 0.0, b[THRESHOLD]
    for i in range(lanes):
        least_factor = min(least_factor, b[ET_FACTOR + i])
        longest_delay = max(longest_delay, b[DELAY + i])
        all_rain_above = max(all_rain_above, b[THRESHOLD + i] + SNOW_RAMP / 2)
        b[A3 + i] = 1.0 - b[A1 + i] - b[A2 + i]
        # From empty stores, a reservoir's outflow obeys the same recursion as its content.
        b[TO_BASE + i] = b[BFI + i] * (1.0 - b[K_BASE + i])
        b[TO_SURFACE + i] = (1.0 - b[BFI + i]) * (1.0 - b[K_SURFACE + i])
        for lag in range(MAX_DELAY + 1):
            b[TAPS + lag * LANES + i] = max(0.0, 1.0 - abs(b[DELAY + i] - lag))

    rain_since, et_since, had_snow = 0.0, 0.0, False
    for day in range(len(days)):
        rain, et = days[day, RAIN], days[day, ET]
        temperature, target = days[day, TEMPERATURE], days[day, TARGET]
        if days[day, RESTART]:
            rain_since, et_since = 0.0, 0.0
            for row in range(S1, BLOCK):
                b[row] = 0.0
        has_snow = had_snow or (snow and rain > 0.0 and temperature < all_rain_above)
        if has_snow:
            had_snow = False  # it stays true until the day after the last thaw, which clears THAW
            for i in range(lanes):
                left = snow_step(b[SNOW + i], rain, temperature - b[THRESHOLD + i], b[MELT + i])
                had_snow |= b[SNOW + i] + left > 0.0
                b[THAW + i], b[SNOW + i] = b[SNOW + i] - left, left
        rain_since, et_since = rain_since + rain, et_since + et

        if not has_snow and et >= 0.0 and rain <= et * least_factor:
            # No store can spill, so the drying waits and is applied in one step on the next wet day.
            for i in range(lanes):
                b[BASEFLOW + i] *= b[K_BASE + i]
                b[SURFACE_FLOW + i] *= b[K_SURFACE + i]
                b[FLOW + i] = b[BASEFLOW + i] + b[SURFACE_FLOW + i]
        else:
            for i in range(lanes):
                least = max(rain + b[THAW + i] - et * b[ET_FACTOR + i], 0.0)
                net = rain_since + b[THAW + i] - et_since * b[ET_FACTOR + i]
                w1 = max(b[S1 + i] + net, least)
                w2 = max(b[S2 + i] + net, least)
                w3 = max(b[S3 + i] + net, least)
                s1, s2, s3 = min(w1, b[C1 + i]), min(w2, b[C2 + i]), min(w3, b[C3 + i])
                b[S1 + i], b[S2 + i], b[S3 + i] = s1, s2, s3
                excess = b[A1 + i] * (w1 - s1) + b[A2 + i] * (w2 - s2) + b[A3 + i] * (w3 - s3)
                b[BASEFLOW + i] = b[K_BASE + i] * b[BASEFLOW + i] + b[TO_BASE + i] * excess
                b[SURFACE_FLOW + i] = b[K_SURFACE + i] * b[SURFACE_FLOW + i] + b[TO_SURFACE + i] * excess
                b[FLOW + i] = b[BASEFLOW + i] + b[SURFACE_FLOW + i]
            rain_since, et_since = 0.0, 0.0

        if delayed and longest_delay <= NEAR:
            for i in range(lanes):
                _delay(b, i, NEAR)
        elif delayed:
            for i in range(lanes):
                _delay(b, i, MAX_DELAY)
        if not days[day, SCORED]:
            continue
        if root:
            for i in range(lanes):
                b[FLOW + i] = np.sqrt(max(b[FLOW + i], 0.0))
        for i in range(lanes):
            b[SSE + i] += (b[FLOW + i] - target) ** 2
        if moments:
            for i in range(lanes):
                b[SUM + i] += b[FLOW + i]
                b[SQUARES + i] += b[FLOW + i] ** 2
                b[PRODUCTS + i] += b[FLOW + i] * target
    return b[SSE:TAPS]


@compiled
def _delay(b: np.ndarray, i: int, days: int) -> None:
    """Spread candidate i's flow over today and the next `days`, and leave as its flow what arrives today."""
    flow = b[FLOW + i]
    b[FLOW + i] = b[DUE + i] + b[TAPS + i] * flow
    for wait in range(1, days + 1):
        b[DUE + (wait - 1) * LANES + i] = b[DUE + wait * LANES + i] + b[TAPS + wait * LANES + i] * flow
