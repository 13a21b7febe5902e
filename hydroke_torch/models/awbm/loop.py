"""AWBM one day after another, from any contents of its stores."""

import numpy as np

from hydroke_torch.compiling import compiled
from hydroke_torch.models.awbm.parameters import MAX_DELAY
from hydroke_torch.models.population import deliver

SERIES = ("flow", "surface_flow", "baseflow", "excess", "soil_moisture", "actual_et")
STORES = ("soil", "soil", "soil", "slow", "quick") + ("quick",) * 2 * MAX_DELAY
"""The last ten are the baseflow and the surface flow that the delay will deliver in 1 to 5 days."""
_SLOW, _QUICK, _BASEFLOW_DUE, _SURFACE_FLOW_DUE = 3, 4, 5, 5 + MAX_DELAY
_FIRST_STORE = len(SERIES)


@compiled
def run_awbm(parameters: np.ndarray, water: np.ndarray, et: np.ndarray, start: np.ndarray) -> np.ndarray:
    a1, a2, c1, c2, c3, bfi, k_base, k_surface, delay = parameters[:9]
    areas, capacities = (a1, a2, 1.0 - a1 - a2), (c1, c2, c3)
    shares = np.maximum(1.0 - np.abs(delay - np.arange(MAX_DELAY + 1)), 0.0)  # of the two nearest whole days
    stores, table = start.copy(), np.empty((len(water), _FIRST_STORE + len(start)))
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
        for column, value in enumerate(
            (surface_flow + baseflow, surface_flow, baseflow, excess, soil_moisture, actual_et)
        ):
            table[day, column] = value
        for store in range(len(stores)):
            table[day, _FIRST_STORE + store] = stores[store]
    return table
