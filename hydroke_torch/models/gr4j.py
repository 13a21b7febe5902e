"""GR4J (Perrin, Michel & Andréassian 2003): one run with all its stores, and the flows of a whole generation.

Each day, with water W, evaporative demand E, a production store S and a routing store R, all in mm:

    s = S / x1        t = tanh(|W - E| / x1)
    if W > E, S gains x1 (1 - s²) t / (1 + s t)        otherwise it loses S (2 - s) t / (1 + (1 - s) t)
    S then loses the percolation, S (1 - (1 + (4 S / (9 x1))⁴)^(-1/4))
    excess = the percolation, and on a wet day what S did not take of W - E
    routed = 0.9 excess, through UH1                   direct = 0.1 excess, through UH2
    exchange = x2 (R / x3)^3.5                         R = max(R + routed + exchange, 0)
    R then loses the baseflow, R (1 - (1 + (R / x3)⁴)^(-1/4))
    flow = baseflow + max(direct + exchange, 0)

With u = days / x4, UH1 has delivered u^2.5 until u = 1. UH2 has delivered u^2.5 / 2 until then, and
1 - (2 - u)^2.5 / 2 until u = 2. The equations are the source's. To call R's outflow baseflow is our own choice.
"""

from functools import partial

import numpy as np

from hydroke_torch.models.model import SERIES, Parameter, WaterBalanceModel
from hydroke_torch.models.population import deliver, spread_over_days, sums_through
from hydroke_torch.numerics import compiled

LONGEST_X4 = 8
ROUTED_SHARE = 0.9
_SOIL, _ROUTING, _ROUTED_DUE, _DIRECT_DUE = 0, 1, 2, 1 + LONGEST_X4
STORES = ("soil", "slow") + ("quick",) * (3 * LONGEST_X4 - 2)
"""The quick ones are the water in the two unit hydrographs."""

_PARAMETERS = {
    "x1": Parameter("capacity of the production store, mm", 350.0, (7.0, 3000.0), (1.0, 1e5), "log"),
    "x2": Parameter("groundwater exchange, mm/day", 0.0, (-15.0, 8.0), (-100.0, 100.0)),
    "x3": Parameter("capacity of the routing store, mm", 90.0, (1.0, 1100.0), (0.1, 1e5), "log"),
    "x4": Parameter("time base of the unit hydrographs, days", 1.7, (0.5, LONGEST_X4)),
}


@compiled
def _unit_hydrographs(x4: float) -> tuple[np.ndarray, np.ndarray]:
    """The daily shares of the routed and the direct branch, which are the steps of their S-curves."""
    time = np.arange(2 * LONGEST_X4 + 1) / x4
    rising, falling = np.minimum(time, 1.0) ** 2.5, np.maximum(2.0 - time, 0.0) ** 2.5
    direct = np.where(time <= 1.0, rising / 2, 1.0 - falling / 2)
    return ROUTED_SHARE * np.diff(rising[: LONGEST_X4 + 1]), (1.0 - ROUTED_SHARE) * np.diff(direct)


@compiled
def _drained(store: float, fullness: float) -> float:
    """What leaves a store in a day, as percolation or as the routing store's outflow."""
    return store - store / np.sqrt(np.sqrt(1.0 + (fullness * fullness) ** 2))


@compiled
def _produce(soil: float, net_rain: float, push: float, x1: float) -> tuple[float, float]:
    """The soil's new content and the excess, which goes on to routing. `push` is tanh(|net_rain| / x1)."""
    fullness = soil / x1
    wet = net_rain > 0.0
    room = x1 * (1.0 - fullness**2) if wet else -soil * (2.0 - fullness)
    resistance = fullness if wet else 1.0 - fullness
    change = room * push / (1.0 + resistance * push)
    soil += change
    percolation = _drained(soil, 4.0 / 9.0 * soil / x1)
    return soil - percolation, percolation + (net_rain - change if wet else 0.0)


@compiled
def _route(store: float, routed: float, direct: float, x2: float, x3: float) -> tuple[float, float, float]:
    """The routing store's new content, its outflow, and the direct flow."""
    fullness = store / x3
    exchange = x2 * fullness * fullness * fullness * np.sqrt(fullness)
    store = max(store + routed + exchange, 0.0)
    outflow = _drained(store, store / x3)
    return store - outflow, outflow, max(direct + exchange, 0.0)


@compiled
def run_gr4j(parameters: np.ndarray, water: np.ndarray, et: np.ndarray, start: np.ndarray) -> np.ndarray:
    x1, x2, x3, x4 = parameters[:4]
    routed_shares, direct_shares = _unit_hydrographs(x4)
    stores, table = start.copy(), np.empty((len(water), len(SERIES) + len(start)))
    for day in range(len(water)):
        net_rain = water[day] - et[day]
        soil, excess = _produce(stores[_SOIL], net_rain, np.tanh(abs(net_rain) / x1), x1)
        actual_et = water[day] + stores[_SOIL] - soil - excess
        routed = deliver(stores, _ROUTED_DUE, routed_shares, excess)
        direct = deliver(stores, _DIRECT_DUE, direct_shares, excess)
        stores[_SOIL] = soil
        stores[_ROUTING], outflow, direct = _route(stores[_ROUTING], routed, direct, x2, x3)
        series = outflow + direct, direct, outflow, excess, soil, actual_et
        for column, value in enumerate(series):
            table[day, column] = value
        for store in range(len(stores)):
            table[day, len(series) + store] = stores[store]
    return table


@compiled
def _quick_tanh(x: float) -> float:
    """tanh x for x ≥ 0, to 1e-12. It vectorises, whereas numba calls the library's one number at a time."""
    small = min(x, 20.0) / 32
    square = small * small
    top, bottom = small * (945.0 + square * (105.0 + square)), 945.0 + square * (420.0 + 15.0 * square)
    for _ in range(5):  # tanh 2x = 2 tanh x / (1 + tanh² x)
        top, bottom = 2e-3 * top * bottom, 1e-3 * (top * top + bottom * bottom)
    return top / bottom


@compiled
def population_flows(parameters: np.ndarray, water: np.ndarray, et: np.ndarray) -> np.ndarray:
    """A generation's flows, (days, candidates). The two branches overwrite `water` and `et`."""
    x1, x2, x3, x4 = parameters[0], parameters[1], parameters[2], parameters[3]
    days, count = water.shape
    routed_shares, direct_shares = np.empty((LONGEST_X4, count)), np.empty((2 * LONGEST_X4, count))
    for i in range(count):
        routed_shares[:, i], direct_shares[:, i] = _unit_hydrographs(x4[i])
    soil, store, flow = np.zeros(count), np.zeros(count), np.empty(water.shape)
    for day in range(days):
        for i in range(count):
            net_rain = water[day, i] - et[day, i]
            soil[i], flow[day, i] = _produce(soil[i], net_rain, _quick_tanh(abs(net_rain) / x1[i]), x1[i])
    routed, direct = spread_over_days(flow, routed_shares, water), spread_over_days(flow, direct_shares, et)
    for day in range(days):
        for i in range(count):
            store[i], outflow, bypass = _route(store[i], routed[day, i], direct[day, i], x2[i], x3[i])
            flow[day, i] = outflow + bypass
    return flow


GR4J = WaterBalanceModel(
    name="gr4j",
    title="GR4J",
    parameters=_PARAMETERS,
    stores=STORES,
    series=SERIES,
    run=run_gr4j,
    description=(
        "GR4J has a production store, which stands for the soil, and a routing store, the nearest thing it has to a "
        "slow store. That store's outflow is shown as baseflow, although it carries most of each flood too. "
        "The exchange adds or removes water."
    ),
    splits_flow=False,
    population_sums=partial(sums_through, population_flows, _PARAMETERS),
)
