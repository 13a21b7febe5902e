"""The transplant test: give a network another past, and see whether its flow changes as a store would change it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from hydroke_torch.analysis.years import YEAR
from hydroke_torch.errors import NotTestable
from hydroke_torch.simulators.scenario import Change, Scenario, Simulator, StoreSimulator, ready_for_all

PAIRS, FEWEST_DAYS = 600, 100
DAYS, FIRST_DAY = 30, 4
"""Runs last 30 days. The first three are left out, since the quick store rules them."""
SEASON_DAYS = 10
DRAWS = 1000
STORES = {"baseflow": "slow", "soil_moisture": "soil", "snowpack": "snow"}
"""The components that stand for a store, and its kind."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Test `days`, each with a donor day in another year. `rainless` pairs have the rain taken out of their future.

    `resampled` is (draws, pairs): each pair's weight when whole years are drawn again.
    """

    days: pd.DatetimeIndex
    donors: pd.DatetimeIndex
    rainless: np.ndarray
    resampled: np.ndarray

    def scenario(self, pasts: pd.DatetimeIndex) -> Scenario:
        return Scenario(pasts, self.days, DAYS, {"rain": Change(factor=1.0 - self.rainless[:, None])})


def draw_pairs(simulators: Sequence[Simulator], test: pd.DatetimeIndex, seed: int) -> Pairs:
    """On days that every simulator can start from. A test day's future stays within the test period."""
    ready = ready_for_all(simulators, DAYS)
    candidates = ready.intersection(test[test <= test[-1] - pd.Timedelta(days=DAYS)])
    random = np.random.default_rng(seed)
    days, donors = [], []
    all_days = ready.to_numpy("datetime64[D]").astype(int)
    for day in random.permutation(candidates.to_numpy("datetime64[D]").astype(int)):
        years_away = (all_days - day) / YEAR
        same_season = np.abs(years_away - years_away.round()) * YEAR <= SEASON_DAYS
        choices = all_days[same_season & (years_away.round() != 0)]
        if len(choices):
            days.append(day)
            donors.append(random.choice(choices))
        if len(days) == PAIRS:
            break
    origin = test[0].to_datetime64().astype("datetime64[D]").astype(int)
    test_years, donor_years = (((np.array(one) - origin + 0.5) // YEAR).astype(int) for one in (days, donors))
    if len(days) < FEWEST_DAYS or len(set(test_years)) < 2:
        raise NotTestable(
            f"it needs {FEWEST_DAYS} test days in two or more years, each with an unbroken past and {DAYS} days of "
            f"weather after it, and there are {len(days)} in {len(set(test_years))}"
        )
    own_days, donor_days = (
        pd.DatetimeIndex(np.array(one, "datetime64[D]")).as_unit(test.unit) for one in (days, donors)
    )
    resampled = _redrawn(test_years, random) * _redrawn(donor_years, random)
    return Pairs(own_days, donor_days, np.arange(len(days)) % 2 == 1, resampled)


def _redrawn(years: np.ndarray, random: np.random.Generator) -> np.ndarray:
    distinct, position = np.unique(years, return_inverse=True)
    return random.multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), DRAWS)[:, position]


@dataclass(frozen=True, eq=False)
class Response:
    """How √flow changes with the donor's past: (pairs, days), and the same split among a read-out's units.

    `peak` is the highest flow in either run.
    """

    total: np.ndarray
    peak: float
    by_unit: np.ndarray | None = None


def respond(simulator: Simulator, pairs: Pairs) -> Response:
    own, given = (simulator.run(pairs.scenario(pasts)) for pasts in (pairs.days, pairs.donors))
    total = (np.sqrt(given.flow) - np.sqrt(own.flow))[:, FIRST_DAY - 1 :]
    response = Response(total, max(own.flow.max(), given.flow.max()))
    if own.terms is None or given.terms is None:
        return response
    # Flow is a function of the sum of the terms, so each unit takes its part of the sum's change.
    moved = given.terms[:, FIRST_DAY - 1 :] - own.terms[:, FIRST_DAY - 1 :]
    summed = moved.sum(-1)
    slope = np.divide(total, summed, out=np.zeros_like(total), where=summed != 0)
    moved *= slope[..., None]
    return replace(response, by_unit=moved)


def split_response(model: StoreSimulator, pairs: Pairs) -> dict[str, np.ndarray]:
    """The model's response, shared among its kinds of store by Shapley values."""
    kinds, scenario = model.store_kinds, pairs.scenario(pairs.donors)
    subsets = [frozenset(chosen) for size in range(len(kinds) + 1) for chosen in combinations(kinds, size)]
    roots = {
        subset: np.sqrt(model.run_mixed(scenario, subset).clip(0))[:, FIRST_DAY - 1 :] for subset in subsets
    }

    def part(kind: str) -> np.ndarray:
        gains = [
            (roots[others | {kind}] - roots[others]) / math.comb(len(kinds) - 1, len(others))
            for others in subsets
            if kind not in others
        ]
        return np.sum(gains, axis=0) / len(kinds)

    return {kind: part(kind) for kind in kinds}


def importance(parts: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Each store's share of the parts' summed squares."""
    squares = {kind: float(np.sum(part**2)) for kind, part in parts.items()}
    return {kind: value / (sum(squares.values()) or 1) for kind, value in squares.items()}


@dataclass(frozen=True, eq=False)
class Share:
    """How much of one store's effect a network reproduces, with its 5% and 95% bounds.

    `partial_r2` is what the store explains of the response that the other regressors leave, and `left` is the
    response with their fitted parts removed. `by_unit` splits `reproduced` among the read-out's units, and
    `purity` says how much of each unit's own response, by summed squares, that part is.
    """

    reproduced: float
    low: float
    high: float
    partial_r2: float
    left: np.ndarray
    by_unit: np.ndarray
    purity: np.ndarray

    @property
    def known(self) -> bool:
        return not math.isnan(self.reproduced)


RAN_AWAY = Share(math.nan, math.nan, math.nan, math.nan, np.zeros(0), np.zeros(0), np.zeros(0))
"""The share of a network whose flow grows without bound on its own forecasts."""


class Regression:
    """Of responses on the model's `parts` and on the `controls`' responses, with no intercept."""

    def __init__(self, parts: Mapping[str, np.ndarray], controls: Sequence[np.ndarray], pairs: Pairs) -> None:
        regressors = np.stack([*parts.values(), *controls], axis=-1)
        self.kinds, self.sizes = list(parts), np.sqrt(np.sum(regressors**2, axis=(0, 1)))
        self.sizes[self.sizes == 0] = 1
        self.regressors = regressors / self.sizes
        self.draws = pairs.resampled[pairs.resampled.any(axis=1)].astype(float)
        pair_xx = self.regressors.mT @ self.regressors
        jitter = 1e-10 * np.eye(
            len(self.sizes)
        )  # a store with no effect, or twin controls, must not make it singular
        self.inverse = np.linalg.inv(pair_xx.sum(0) + jitter)
        self.redrawn_inverses = np.linalg.inv(np.tensordot(self.draws, pair_xx, 1) + jitter)

    def shares(self, response: Response) -> dict[str, Share]:
        regressors, sizes, inverse = self.regressors, self.sizes, self.inverse
        pair_xy = (response.total[:, None] @ regressors)[:, 0]
        slopes = inverse @ pair_xy.sum(0)
        residual = response.total - regressors @ slopes

        redrawn = np.einsum("drs,ds->dr", self.redrawn_inverses, self.draws @ pair_xy)
        low, high = np.quantile(redrawn / sizes, (0.05, 0.95), axis=0)
        units = np.zeros((*response.total.shape, 0)) if response.by_unit is None else response.by_unit
        unit_slopes = inverse @ np.tensordot(regressors, units, ((0, 1), (0, 1)))
        purity = unit_slopes**2 / np.maximum(np.einsum("pdu,pdu->u", units, units), 1e-300)

        found = {}
        for n, kind in enumerate(self.kinds):
            explained = slopes[n] ** 2 / inverse[n, n]
            found[kind] = Share(
                reproduced=float(slopes[n] / sizes[n]),
                low=float(low[n]),
                high=float(high[n]),
                partial_r2=float(explained / ((explained + np.sum(residual**2)) or 1)),
                left=residual + slopes[n] * regressors[..., n],
                by_unit=unit_slopes[n] / sizes[n],
                purity=purity[n].clip(max=1),
            )
        return found
