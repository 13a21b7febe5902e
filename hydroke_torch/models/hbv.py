"""HBV, after HBV-light (Seibert & Vis 2012): one run with all its stores, and the flows of a whole generation.

Each day, with water W, evaporative demand E, a soil SM, an upper zone UZ and a lower zone LZ, all in mm:

    recharge = W (SM / fc)^beta, and whatever would lift SM above fc        SM gains the rest of W
    SM loses E min(SM / (lp fc), 1), down to 0
    UZ gains the recharge, and passes min(perc, UZ) to LZ
    UZ releases k0 max(UZ - uzl, 0), and then k1 of what is left            surface flow
    LZ releases k2 LZ                                                       baseflow

Both flows are spread over a triangle whose base is `maxbas` days. The recharge is the `excess`.

The source takes both of UZ's outflows from the same content, which can overdraw it: its k0 is our k0 (1 - k1).
Snow is the library's own store, in `extensions`.
"""

from functools import partial

import numpy as np

from hydroke_torch.models.model import FRACTION, POSITIVE, SERIES, Parameter, WaterBalanceModel
from hydroke_torch.models.population import deliver, spread_over_days, sums_through
from hydroke_torch.numerics import compiled

LONGEST_MAXBAS = 7
_SOIL, _LOWER, _UPPER, _BASEFLOW_DUE, _SURFACE_FLOW_DUE = 0, 1, 2, 3, 2 + LONGEST_MAXBAS
STORES = ("soil", "slow") + ("quick",) * (2 * LONGEST_MAXBAS - 1)
"""The quick ones are the upper zone, and the water on its way through the triangle."""

_PARAMETERS = {
    "fc": Parameter("capacity of the soil, mm", 250.0, (30.0, 1000.0), (1.0, 1e5)),
    "lp": Parameter("share of that capacity below which evaporation falls", 0.7, (0.2, 1.0), (0.01, 1.0)),
    "beta": Parameter("how sharply recharge rises with wetness", 2.0, (1.0, 8.0), (1.0, 20.0)),
    "perc": Parameter("percolation to the lower zone, mm/day", 1.5, (0.0, 8.0), POSITIVE),
    "uzl": Parameter("level above which the upper zone spills, mm", 20.0, (0.0, 100.0), POSITIVE),
    "k0": Parameter("share of the water above that level that leaves each day", 0.3, (0.05, 0.9), FRACTION),
    "k1": Parameter("share of the upper zone that leaves each day", 0.1, (0.01, 0.6), FRACTION),
    "k2": Parameter(
        "share of the lower zone that leaves each day", 0.02, (0.001, 0.2), FRACTION, at_most="k1"
    ),
    "maxbas": Parameter("base of the triangle that spreads the flow, days", 2.5, (1.0, LONGEST_MAXBAS)),
}


@compiled
def _triangle(maxbas: float) -> np.ndarray:
    """Each day's share of the area of a triangle whose base is `maxbas` days."""
    along = np.minimum(np.arange(LONGEST_MAXBAS + 1) / maxbas, 1.0)
    return np.diff(np.where(along <= 0.5, 2 * along**2, 1 - 2 * (1 - along) ** 2))


@compiled
def _wet_soil(
    soil: float, water: float, et: float, share: float, fc: float, lp: float
) -> tuple[float, float]:
    """The soil's new content and the recharge. `share` of the water passes straight through."""
    wetted = min(soil + water * (1.0 - share), fc)
    return max(wetted - et * min(wetted / (lp * fc), 1.0), 0.0), soil + water - wetted


@compiled
def _drain_upper(upper: float, perc: float, uzl: float, k0: float, k1: float) -> tuple[float, float, float]:
    """The upper zone's new content, the percolation, and the quick flow."""
    percolation = min(perc, upper)
    upper -= percolation
    left = (upper - k0 * max(upper - uzl, 0.0)) * (1.0 - k1)
    return left, percolation, upper - left


@compiled
def run_hbv(parameters: np.ndarray, water: np.ndarray, et: np.ndarray, start: np.ndarray) -> np.ndarray:
    fc, lp, beta, perc, uzl, k0, k1, k2, maxbas = parameters[:9]
    shares = _triangle(maxbas)
    stores, table = start.copy(), np.empty((len(water), len(SERIES) + len(start)))
    for day in range(len(water)):
        before = stores[_SOIL]
        soil, recharge = _wet_soil(before, water[day], et[day], (before / fc) ** beta, fc, lp)
        stores[_UPPER], percolation, quick = _drain_upper(stores[_UPPER] + recharge, perc, uzl, k0, k1)
        lower = stores[_LOWER] + percolation
        stores[_SOIL], stores[_LOWER] = soil, (1.0 - k2) * lower
        baseflow = deliver(stores, _BASEFLOW_DUE, shares, k2 * lower)
        surface_flow = deliver(stores, _SURFACE_FLOW_DUE, shares, quick)
        actual_et = before + water[day] - recharge - soil
        series = surface_flow + baseflow, surface_flow, baseflow, recharge, soil, actual_et
        for column, value in enumerate(series):
            table[day, column] = value
        for store in range(len(stores)):
            table[day, len(series) + store] = stores[store]
    return table


@compiled
def _quick_power(base: float, exponent: float) -> float:
    """base^exponent for a base from 0 to 1, to 1e-8. It vectorises, whereas numba calls the library's one number at a time."""
    root = np.sqrt(np.sqrt(np.sqrt(base)))
    ratio = (root - 1.0) / (root + 1.0)
    series = 0.0
    for term in range(15, 0, -2):  # log x = 2 artanh((x - 1) / (x + 1))
        series = series * ratio * ratio + 1.0 / term
    small = max(16.0 * ratio * series * exponent, -64.0) / 64
    power = 1.0
    for term in range(7, 0, -1):
        power = 1.0 + power * small * (1.0 / term)
    for _ in range(6):
        power *= power
    return power if base > 0.0 else 0.0


@compiled
def population_flows(parameters: np.ndarray, water: np.ndarray, et: np.ndarray) -> np.ndarray:
    """A generation's flows, (days, candidates). They overwrite `water`, and the flows before the triangle overwrite `et`."""
    fc, lp, beta, perc, uzl = parameters[0], parameters[1], parameters[2], parameters[3], parameters[4]
    k0, k1, k2, maxbas = parameters[5], parameters[6], parameters[7], parameters[8]
    days, count = water.shape
    shares = np.empty((LONGEST_MAXBAS, count))
    soil, upper, lower = np.zeros(count), np.zeros(count), np.zeros(count)
    passing, percolation, released = np.zeros(count), np.zeros(count), np.zeros(count)
    for i in range(count):
        shares[:, i] = _triangle(maxbas[i])
    for day in range(days):
        wettest = 0.0
        for i in range(count):
            wettest = max(wettest, water[day, i])
        if wettest > 0.0:
            for i in range(count):
                passing[i] = _quick_power(soil[i] / fc[i], beta[i])
        for i in range(count):
            soil[i], released[i] = _wet_soil(soil[i], water[day, i], et[day, i], passing[i], fc[i], lp[i])
        for i in range(count):
            filled = upper[i] + released[i]
            upper[i], percolation[i], released[i] = _drain_upper(filled, perc[i], uzl[i], k0[i], k1[i])
        for i in range(count):
            filled = lower[i] + percolation[i]
            lower[i], et[day, i] = (1.0 - k2[i]) * filled, released[i] + k2[i] * filled
    return spread_over_days(et, shares, water)


HBV = WaterBalanceModel(
    name="hbv",
    title="HBV",
    parameters=_PARAMETERS,
    stores=STORES,
    series=SERIES,
    run=run_hbv,
    description=(
        "HBV's soil recharges a quick upper zone, which percolates into a slow lower zone. Here k1 acts on what k0 has "
        "left in the upper zone, whereas Seibert and Vis (2012) take both outflows from the same content."
    ),
    population_sums=partial(sums_through, population_flows, _PARAMETERS),
)
