"""What the models' compiled code shares: scoring a whole generation, and unit hydrographs.

A generation's arrays are (days, candidates), so that the inner loops vectorise.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from hydroke_torch.models.extensions import SNOW, snow_step
from hydroke_torch.models.model import Parameter, WaterBalanceModel
from hydroke_torch.numerics import compiled

RAIN, ET, TEMPERATURE, TARGET, SCORED, RESTART = range(6)
"""The columns of `pack_days`."""

PopulationFlows = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""A generation's flows from empty stores, given its (parameters, candidates), the water and the demand.

It may overwrite the water and the demand: fresh memory costs more than the arithmetic does.
"""


def pack_days(stretches: Sequence[np.ndarray]) -> np.ndarray:
    """The table that a generation is scored on, (days, 6), from unbroken stretches that each start with empty stores.

    A stretch is (5, days): rain, ET, temperature, the target, and 1 where the day is scored.
    """
    marked = [np.vstack([stretch, np.arange(stretch.shape[1]) == 0]) for stretch in stretches]
    return np.ascontiguousarray(np.concatenate(marked, axis=1).T)


def sums_through(
    flows: PopulationFlows,
    parameters: Mapping[str, Parameter],
    population: Mapping[str, np.ndarray],
    days: np.ndarray,
    root: bool,
    moments: bool,
) -> np.ndarray:
    """For each candidate, Σ(s - o)², Σs, Σs² and Σso over the scored days. Returns (4, candidates).

    The simulated s is flow, or with `root` its square root, and o is the target. The last three need `moments`.
    """
    count = len(next(iter(population.values())))
    width = 8 * math.ceil(count / 8)  # whole vectors run faster than a ragged end

    def padded(name: str, default: float) -> np.ndarray:
        return np.resize(np.asarray(population.get(name, default), dtype=float), width)

    own = np.stack([padded(name, parameter.default) for name, parameter in parameters.items()])
    snow = [padded(name, 0) for name in SNOW]
    sums = np.zeros((4, width))
    for stretch in np.split(days, np.flatnonzero(days[:, RESTART])[1:]):
        water, demand = _forcing(stretch, padded("et_factor", 1), SNOW[0] in population, *snow)
        _add_sums(sums, flows(own, water, demand), stretch, root, moments)
    return sums[:, :count]


def one_by_one(model: WaterBalanceModel) -> Callable:
    """The `population_sums` of a model that has only `run`."""

    def flows(parameters: np.ndarray, water: np.ndarray, demand: np.ndarray) -> np.ndarray:
        by_candidate = (np.ascontiguousarray(table.T) for table in (parameters, water, demand))
        candidates = zip(*by_candidate, strict=True)
        flow = [model.run(own, rain, et, np.zeros(len(model.stores)))[:, 0] for own, rain, et in candidates]
        return np.column_stack(flow)

    return partial(sums_through, flows, model.parameters)


@compiled
def _forcing(
    days: np.ndarray, et_factor: np.ndarray, snowy: bool, threshold: np.ndarray, melt_factor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's water after the snow store, and its demand after the ET factor."""
    count = len(et_factor)
    water, demand, pack = np.empty((len(days), count)), np.empty((len(days), count)), np.zeros(count)
    for day in range(len(days)):
        rain, et, temperature = days[day, RAIN], days[day, ET], days[day, TEMPERATURE]
        for i in range(count):
            water[day, i], demand[day, i] = rain, et * et_factor[i]
        if snowy:
            for i in range(count):
                left = snow_step(pack[i], rain, temperature - threshold[i], melt_factor[i])
                water[day, i], pack[i] = rain + pack[i] - left, left
    return water, demand


@compiled
def _add_sums(sums: np.ndarray, flow: np.ndarray, days: np.ndarray, root: bool, moments: bool) -> None:
    errors, totals, squares, products = sums[0], sums[1], sums[2], sums[3]
    for day in range(len(days)):
        if not days[day, SCORED]:
            continue
        today, target = flow[day], days[day, TARGET]
        if root:
            for i in range(len(today)):
                today[i] = np.sqrt(max(today[i], 0.0))
        for i in range(len(today)):
            errors[i] += (today[i] - target) ** 2
        if moments:
            for i in range(len(today)):
                totals[i] += today[i]
                squares[i] += today[i] ** 2
                products[i] += today[i] * target


@compiled
def spread_over_days(inflow: np.ndarray, shares: np.ndarray, outflow: np.ndarray) -> np.ndarray:
    """Fill `outflow` with `inflow` after each candidate's unit hydrograph: `shares` is (days back, candidates)."""
    reach = len(shares)
    while not shares[reach - 1].any():
        reach -= 1
    for day in range(len(inflow)):
        today = outflow[day]
        today[:] = 0.0
        for back in range(min(reach, day + 1)):
            share, earlier = shares[back], inflow[day - back]
            for i in range(len(today)):
                today[i] += share[i] * earlier[i]
    return outflow


@compiled
def deliver(stores: np.ndarray, first: int, shares: np.ndarray, inflow: float) -> float:
    """One day of a unit hydrograph, whose water due in 1, 2, ... days is kept in `stores` from `first` on."""
    arrived = stores[first] + shares[0] * inflow
    waits = len(shares) - 1
    for wait in range(1, waits):
        stores[first + wait - 1] = stores[first + wait] + shares[wait] * inflow
    stores[first + waits - 1] = shares[waits] * inflow
    return arrived
