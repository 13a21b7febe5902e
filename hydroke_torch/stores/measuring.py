"""The three experiments on every seed of every model, and their tables."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hydroke_torch.basin.other_weather import ClimateChange
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.scenario import ModelUnderTest
from hydroke_torch.experiments.weather import ExperimentWeather, model_row, run_climates, skill_of_seeds
from hydroke_torch.laws.experiments import add_later_storm, foresight_days
from hydroke_torch.laws.rules import SEES_THE_FUTURE, sees_the_future
from hydroke_torch.metrics import interval
from hydroke_torch.progress import Progress
from hydroke_torch.stores.experiments import (
    STORES,
    Response,
    StormTrials,
    cold_trials,
    storm_size,
    warm_trials,
)
from hydroke_torch.stores.rules import LEEWAY, MOST_IMPOSSIBLE, SeedEffect, StoreRules, is_most

_NO_SOIL_FROM_PAST_FLOW = (
    "given past flow, a network can pass for a soil just by answering rain more strongly at high flow"
)
_FLOW_NEVER_CHANGES = "the observed flow never changes in the test period, so no fit can be shown"
_OF_THE_EFFECT = ("effect", "low", "high", "present", "reason", "least", "most")
_COUNTS = ("seeds", "seeds_tested", "seeds_present", "trials")
_COLUMNS = ("store", *_OF_THE_EFFECT, *_COUNTS, "shortfall", "marginal")
_OF_A_SEED = ("nse", "effect", "low", "high", "late_effect", "impossible", "compared_yield")


@dataclass(frozen=True, eq=False)
class Measurement:
    """One store of one model. Every figure is of the seeds that were tested, in mm for each mm of the storm.

    Attributes:
        present: Whether it is present in most seeds. None if it was not tested, and then `reason` says why.
        effect: The mean over trials and seeds, with its 90% interval from `low` to `high`.
        least: The lowest seed's effect, as `most` is the highest's.
        shortfall: The threshold that seeds most often miss, as `StoreRules.shortfall` names it.
        marginal: The thresholds that nearly change `present`, with blanks between them.
        draws: The effect when the years are drawn again. All models get the same draws.
        each_seed: The figures of every seed, tested or not.
        responses: By seed, for those that were tested.
        passing: The seeds in which it is present.
    """

    store: str
    seeds: int
    present: bool | None = None
    reason: str = ""
    effect: float = np.nan
    low: float = np.nan
    high: float = np.nan
    least: float = np.nan
    most: float = np.nan
    trials: int = 0
    shortfall: str = ""
    marginal: str = ""
    draws: np.ndarray = field(default_factory=lambda: np.zeros(0))
    each_seed: Sequence[SeedEffect] = ()
    responses: Mapping[int, Response] = field(default_factory=dict)
    passing: Sequence[int] = ()

    @property
    def seeds_tested(self) -> int:
        return len(self.responses)

    @property
    def seeds_present(self) -> int:
        return len(self.passing)


@dataclass(frozen=True, eq=False)
class MeasuredStores:
    """All that the store experiments measured.

    `measurements` are by model and then by store. `scores` has the skill of each model's seeds on weather alone.
    """

    storm_mm: float
    models: Mapping[str, ModelUnderTest]
    measurements: Mapping[str, Mapping[str, Measurement]]
    scores: Mapping[str, pd.DataFrame]


def measure_stores(
    models: Mapping[str, ModelUnderTest],
    weather: ExperimentWeather,
    least_nse: float | None,
    progress: Progress,
) -> MeasuredStores:
    """Run the three experiments on each model. All get the same storm on the same days."""
    storm_mm = storm_size(weather)
    runnable = [one for one in models.values() if not one.obstacle]
    experiments: dict[tuple[str, ...], StormTrials | NotTestable] = {
        ("slow", "soil"): _attempt(warm_trials, runnable, weather, storm_mm),
        ("snow",): _attempt(cold_trials, runnable, weather, storm_mm),
    }
    measurements, scores = {}, {}
    for name, model in models.items():
        scores[name] = skill_of_seeds([], None)
        found: dict[str, Measurement] = {}
        try:
            _check_testable(model, weather)
            scores[name] = _scores(model, weather)
            if least_nse is not None and scores[name]["nse"].isna().any():
                raise NotTestable(_FLOW_NEVER_CHANGES)
            fits = scores[name]["nse"].reindex(range(len(model.seeds))).tolist()
            for stores, trials in experiments.items():
                found |= _experiment(model, fits, stores, trials, storm_mm, weather.most_runoff, least_nse)
        except NotTestable as reason:
            found = _untested(STORES, model, str(reason))
        measurements[name] = found
        progress("Adding storms", len(measurements), len(models))
    return MeasuredStores(storm_mm, models, measurements, scores)


def _attempt(
    plan: Callable[..., StormTrials],
    models: Sequence[ModelUnderTest],
    weather: ExperimentWeather,
    storm_mm: float,
) -> StormTrials | NotTestable:
    """The trials that `plan` makes, or else the reason why there are none."""
    if not storm_mm > 0:
        return NotTestable("the training years have no storm to take the size from")
    try:
        return plan(models, weather, storm_mm)
    except NotTestable as reason:
        return reason


def _check_testable(model: ModelUnderTest, weather: ExperimentWeather) -> None:
    if not model.seeds:
        raise NotTestable(model.obstacle)
    if lack := model.lacks("rain"):
        raise NotTestable(lack)
    if sees_the_future(add_later_storm(model, foresight_days([model], weather))):
        raise NotTestable(SEES_THE_FUTURE)
    if model.obstacle:
        raise NotTestable(model.obstacle)


def _scores(model: ModelUnderTest, weather: ExperimentWeather) -> pd.DataFrame:
    if weather.observed is None:
        return skill_of_seeds([], None)
    flows = [seed[ClimateChange()] for seed in run_climates(model, weather, [ClimateChange()])]
    return skill_of_seeds(flows, weather.observed)


def _untested(stores: Sequence[str], model: ModelUnderTest, reason: str) -> dict[str, Measurement]:
    return {store: Measurement(store, len(model.seeds), reason=reason) for store in stores}


def _experiment(
    model: ModelUnderTest,
    fits: Sequence[float],
    stores: Sequence[str],
    trials: StormTrials | NotTestable,
    storm_mm: float,
    most_runoff: float,
    least_nse: float | None,
) -> dict[str, Measurement]:
    """The measurements of the `stores` that share these `trials`. `fits` has the NSE of each seed."""
    # Seeds that nearly fit are run too, to tell whether the fit makes the result marginal.
    lenient = StoreRules(stores[0], least_nse).with_fit_moved(-1)
    worth_running = [seed for seed, nse in enumerate(fits) if lenient.fits(nse)]
    if len(worth_running) < (len(fits) + 1) // 2:
        return _untested(stores, model, _poor_fit(model, fits, least_nse))
    if isinstance(trials, NotTestable):
        return _untested(stores, model, str(trials))
    responses: dict[str, dict[int, Response]] = {store: {} for store in stores}
    for seed in worth_running:
        flows = model.seeds[seed].run(trials.scenario)
        for store in stores:
            responses[store][seed] = Response.of(store, flows, storm_mm)
    found = {
        store: _measurement(model, fits, own, trials.redrawn(), most_runoff, StoreRules(store, least_nse))
        for store, own in responses.items()
    }
    if "soil" in stores and model.abilities.feeds_back:
        found |= _untested(["soil"], model, _NO_SOIL_FROM_PAST_FLOW)
    return found


def _measurement(
    model: ModelUnderTest,
    fits: Sequence[float],
    responses: Mapping[int, Response],
    redrawn: np.ndarray,
    most_runoff: float,
    rules: StoreRules,
) -> Measurement:
    seeds = [
        SeedEffect.of(nse, responses[seed], redrawn, most_runoff) if seed in responses else SeedEffect(nse)
        for seed, nse in enumerate(fits)
    ]
    present, marginal = rules.outcome(seeds), " ".join(rules.close_calls(seeds))
    if present is None:
        if is_most(sum(map(rules.fits, fits)), len(fits)):
            reason = _impossible(seeds, rules)
        else:
            reason = _poor_fit(model, fits, rules.least_nse)
        return Measurement(rules.store, len(seeds), reason=reason, marginal=marginal)
    tested = {number: seed for number, seed in enumerate(seeds) if rules.is_tested(seed)}
    effects = np.array([responses[number].effects for number in tested])
    draws = redrawn @ effects.mean(0)
    low, high = interval(draws)
    shortfalls = Counter(filter(None, map(rules.shortfall, tested.values())))
    return Measurement(
        store=rules.store,
        seeds=len(seeds),
        present=present,
        effect=effects.mean(),
        low=low,
        high=high,
        least=effects.mean(1).min(),
        most=effects.mean(1).max(),
        trials=effects.shape[1],
        shortfall=shortfalls.most_common(1)[0][0] if shortfalls and not present else "",
        marginal=marginal,
        draws=draws,
        each_seed=seeds,
        responses={number: responses[number] for number in tested},
        passing=[number for number, seed in tested.items() if rules.is_present(seed)],
    )


def _poor_fit(model: ModelUnderTest, fits: Sequence[float], least_nse: float | None) -> str:
    assert least_nse is not None
    how = "run on its own forecasts, it" if model.abilities.feeds_back else "it"
    if len(fits) == 1:
        return f"{how} does not simulate the river (its test NSE is below {least_nse})"
    reach = sum(nse >= least_nse for nse in fits)
    if 2 * reach == len(fits):
        return f"{how} simulates the river in only {reach} of {len(fits)} seeds (with a test NSE of {least_nse} or more)"
    return f"{how} does not simulate the river ({reach} of {len(fits)} seeds reach a test NSE of {least_nse})"


def _impossible(seeds: Sequence[SeedEffect], rules: StoreRules) -> str:
    unsound = sum(rules.fits(seed.nse) and not rules.is_tested(seed) for seed in seeds)
    poor = sum(not rules.fits(seed.nse) for seed in seeds)
    reason = (
        f"in over {MOST_IMPOSSIBLE:.0%} of the trials, the flow that the storm adds lies outside "
        f"{-LEEWAY:.0%} to {1 + LEEWAY:.0%} of it"
    )
    if len(seeds) > 1:
        reason += f", in {unsound} of {len(seeds)} seeds"
    return f"{reason}, and {poor} more fit too poorly" if poor else reason


def _each(measured: MeasuredStores) -> Iterator[tuple[str, Measurement]]:
    return ((model, one) for model, stores in measured.measurements.items() for one in stores.values())


def store_table(measured: MeasuredStores) -> pd.DataFrame:
    """A row for each model and store. docs/stores.md lists the columns of all four tables."""
    rows = [(model, *(getattr(one, name) for name in _COLUMNS)) for model, one in _each(measured)]
    return pd.DataFrame(rows, columns=["model", *_COLUMNS]).astype({"present": "boolean"})


def seed_table(measured: MeasuredStores) -> pd.DataFrame:
    """A row for each seed of each store that was tested."""
    rows = []
    for model, one in _each(measured):
        for number, seed in enumerate(one.each_seed):
            present = number in one.passing if number in one.responses else None
            rows.append((model, one.store, number, *(getattr(seed, name) for name in _OF_A_SEED), present))
    types = {"model": str, "store": str, "seed": int} | dict.fromkeys(_OF_A_SEED, float)
    return pd.DataFrame(rows, columns=[*types, "present"]).astype({**types, "present": "boolean"})


def response_table(measured: MeasuredStores) -> pd.DataFrame:
    """The flow that the storm adds on each day in mm/day, as means over the trials."""
    rows = []
    for model, one in _each(measured):
        for seed, response in one.responses.items():
            flows = measured.storm_mm * np.column_stack([response.added.mean(0), response.compared.mean(0)])
            rows += [(model, one.store, seed, day, *pair) for day, pair in enumerate(flows, 1)]
    types = {"model": str, "store": str, "seed": int, "day": int, "added": float, "compared": float}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def model_table(measured: MeasuredStores) -> pd.DataFrame:
    """A row for each model, with its skill on weather alone."""
    rows = [model_row(name, model, measured.scores[name]) for name, model in measured.models.items()]
    return pd.DataFrame(rows)
