"""The laws and the other climates, tried on every seed of every model, and their tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hydroke_torch.basin.other_weather import ClimateChange
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.scenario import ModelUnderTest
from hydroke_torch.experiments.weather import ExperimentWeather, model_row, run_climates, skill_of_seeds
from hydroke_torch.laws import climate_response, experiments, rules
from hydroke_torch.laws.experiments import CLIMATES, THIRSTIER, USUAL, WARMER, WETTER
from hydroke_torch.laws.rules import LAWS, MOST_BROKEN, SEES_THE_FUTURE, STORM_LAWS, LawTrials
from hydroke_torch.progress import Progress, silent

Found = TypeVar("Found")
Days = Callable[[Callable], pd.DatetimeIndex]
"""The days that an experiment's function picks for all models. It may raise `NotTestable`."""
_OF_BREACHES = ("broken", "typical", "worst", "date", "worst_seed")
_LAW_COLUMNS = ["model", "law", "holds", *_OF_BREACHES, "trials", "seeds", "seeds_broken", "reason"]


@dataclass(frozen=True, eq=False)
class LawTables:
    """The tables of the laws and the other climates. docs/laws.md lists their columns."""

    laws: pd.DataFrame
    storms: pd.DataFrame
    recessions: pd.DataFrame
    climate: pd.DataFrame
    models: pd.DataFrame


@dataclass(eq=False)
class _ModelResponses:
    """What one model's seeds did in the experiments. `blank` has the reason for each law that could not be tried."""

    before_storms: list[experiments.Foresight] = field(default_factory=list)
    storms: list[experiments.Storms] = field(default_factory=list)
    droughts: list[pd.DataFrame] = field(default_factory=list)
    warm_weeks: list[experiments.WarmWeeks] = field(default_factory=list)
    climates: list[Mapping[ClimateChange, pd.Series]] = field(default_factory=list)
    blank: dict[str, str] = field(default_factory=dict)

    def leave_blank(self, laws: Iterable[str], reason: str | None) -> None:
        """Note the `reason`, if there is one, for those of the laws that have none yet."""
        if reason:
            self.blank = dict.fromkeys(laws, reason) | self.blank

    def attempt(self, laws: Sequence[str], experiment: Callable[[], Iterable[Found]]) -> list[Found]:
        """What an experiment finds. It is skipped if all its `laws` are blank, and leaves them blank if it cannot be made."""
        try:
            return [] if self.blank.keys() >= set(laws) else list(experiment())
        except NotTestable as reason:
            self.leave_blank(laws, str(reason))
            return []


def check_laws(
    models: Mapping[str, ModelUnderTest], weather: ExperimentWeather, progress: Progress = silent
) -> LawTables:
    """Try every law on each model. All get the same storms, droughts and warm weeks."""
    days = cache(lambda pick: pick(list(models.values()), weather))
    runs, law_rows, climate_rows = {}, [], []
    for name, model in models.items():
        own = runs[name] = _experiments(model, days, weather)
        trials = _trials(own, weather)
        summaries = {law: _summary(trials[law], own.blank.get(law)) for law in LAWS}
        if model.is_given_the_future:
            summaries["causality"] |= {"holds": False, "broken": 1.0}
        law_rows += [{"model": name, "law": law, **summary} for law, summary in summaries.items()]
        if own.climates:
            testable = [one for one in CLIMATES[1:] if not _out_of_reach(one, model, own, weather)]
            climate_rows += climate_response.model_rows(name, own.climates, testable)
        progress("Checking the laws of water", len(runs), len(models))
    if weather.observed is not None:
        climate_rows += climate_response.record_rows(weather.daily["rain"], weather.observed)
    laws = pd.DataFrame(law_rows, columns=_LAW_COLUMNS)
    model_rows = [_model_row(name, models[name], own, weather.observed) for name, own in runs.items()]
    return LawTables(
        laws=laws.astype({"holds": "boolean", "date": weather.test.dtype, "worst_seed": "Int64"}),
        storms=_storm_table(runs).astype({"date": weather.test.dtype}),
        recessions=_recession_table(runs, laws).astype({"date": weather.test.dtype}),
        climate=pd.DataFrame(climate_rows, columns=climate_response.COLUMNS),
        models=pd.DataFrame(model_rows),
    )


def _experiments(model: ModelUnderTest, days: Days, weather: ExperimentWeather) -> _ModelResponses:
    """Run the experiments that a model allows. Causality is tried even where its other runs cannot be trusted."""
    runs = _ModelResponses()
    runs.leave_blank(["causality"], model.lacks("rain") if model.seeds else model.obstacle)
    runs.before_storms = runs.attempt(
        ["causality"], lambda: experiments.add_later_storm(model, days(experiments.foresight_days))
    )
    if model.obstacle:
        reason = SEES_THE_FUTURE if rules.sees_the_future(runs.before_storms) else model.obstacle
        runs.leave_blank(LAWS[1:], reason)
        return runs

    runs.leave_blank(STORM_LAWS, model.lacks("rain"))
    runs.leave_blank(["recession"], model.lacks("rain", in_units=False))
    runs.leave_blank(["evaporation"], model.lacks("et"))
    sizes = experiments.storm_sizes(weather)
    if not model.abilities.beyond_record:
        runs.leave_blank(["large_storms"], "the scaling of its rain is not known beyond the record")
        sizes = sizes[:1]
    runs.storms = runs.attempt(
        STORM_LAWS, lambda: experiments.add_storms(model, days(experiments.storm_days), sizes)
    )
    runs.droughts = runs.attempt(
        ["recession"], lambda: experiments.stop_rain(model, days(experiments.drought_days))
    )
    runs.climates = runs.attempt(
        ["water_budget", "evaporation"], lambda: run_climates(model, weather, CLIMATES)
    )
    # More rain also means more wet days, and so less derived PET. A storm changes the rain alone.
    ignores_storms = len(runs.storms) > 0 and not any(one.added.any() for one in runs.storms)
    if ignores_storms or not _responds(runs, WETTER):
        runs.leave_blank(["causality", *STORM_LAWS, "recession"], "its flow does not depend on rain")
    if not _responds(runs, THIRSTIER):
        runs.leave_blank(["evaporation"], "its flow does not depend on PET")

    obstacle = model.lacks("rain", in_units=False) or _out_of_reach(WARMER, model, runs, weather)
    runs.leave_blank(["warmth"], obstacle)
    runs.warm_weeks = runs.attempt(
        ["warmth"], lambda: experiments.warm_a_week(model, days(experiments.warm_week_days), weather)
    )
    return runs


def _responds(runs: _ModelResponses, changed: ClimateChange) -> bool:
    """Whether any seed's flow is different in that climate. It is taken to be, where the climates could not be run."""
    return not runs.climates or any(
        (one[changed] - one[USUAL]).abs().max() > 1e-6 * one[USUAL].abs().mean() for one in runs.climates
    )


def _out_of_reach(
    change: ClimateChange, model: ModelUnderTest, runs: _ModelResponses, weather: ExperimentWeather
) -> str | None:
    """Why a change cannot be tried. One that reaches only some of a model's inputs would give a wrong figure."""
    amounts = {"rain": change.rain, "et": change.pet, "temperature": change.temperature}
    variables = [variable for variable, amount in amounts.items() if amount]
    if change.temperature:
        if "temperature" not in weather.daily:
            return "the record lacks temperature"
        if model.abilities.has_other_weather:
            return "it has other inputs of weather, which a warming would change too"
        if weather.added_pet(change).abs().sum():
            variables.append("et")
    taken = [variable for variable in variables if variable in model.abilities.takes]
    reasons = [reason for variable in taken or variables if (reason := model.lacks(variable))]
    if reasons:
        return reasons[0]
    return None if _responds(runs, change) else f"its flow does not depend on {variables[0]}"


def _trials(runs: _ModelResponses, weather: ExperimentWeather) -> dict[str, list[LawTrials]]:
    """Each law's trials, by seed. A seed's usual flow is its mean in the first experiment that could be made."""
    usual = [one[USUAL].mean() for one in runs.climates] or [one.mean_flow for one in runs.storms]
    usual = usual or [one[0].mean() for one in runs.droughts] or [one.mean_flow for one in runs.warm_weeks]
    judges: dict[str, Callable[[], Iterable[LawTrials]]] = {
        "causality": lambda: map(rules.causality, runs.before_storms),
        "water_budget": lambda: (rules.water_budget(one[USUAL], weather) for one in runs.climates),
        "monotonicity": lambda: map(rules.monotonicity, runs.storms),
        "water_balance": lambda: (rules.water_balance(one, weather.most_runoff) for one in runs.storms),
        "large_storms": lambda: map(rules.large_storms, runs.storms),
        "recession": lambda: map(rules.recession, runs.droughts, usual),
        "evaporation": lambda: map(rules.evaporation, runs.climates),
        "warmth": lambda: map(rules.warmth, runs.warm_weeks, usual),
    }
    return {law: runs.attempt([law], judge) for law, judge in judges.items()}


def _summary(seeds: Sequence[LawTrials], blank: str | None) -> dict[str, Any]:
    """A law's row, from the trials of all seeds together."""
    if blank:
        return {"trials": 0, "seeds": 0, "seeds_broken": 0, "reason": blank}
    amounts, excess = np.array([one.amount for one in seeds]), np.array([one.excess for one in seeds])
    broken = np.array([one.broken for one in seeds])
    row = {
        "holds": bool(broken.mean() < MOST_BROKEN),
        "broken": broken.mean(),
        "trials": broken.size,
        "seeds": len(seeds),
        "seeds_broken": int((broken.mean(1) >= MOST_BROKEN).sum()),
        "reason": "",
    }
    if broken.any():
        # Ranked, since a budget can be broken either way, and the mean of two such breaches is none.
        breaches = amounts[broken][excess[broken].argsort()]
        seed, trial = np.unravel_index(excess.argmax(), excess.shape)
        row |= {"typical": breaches[(len(breaches) - 1) // 2], "worst": breaches[-1]}
        row |= {"date": seeds[int(seed)].days[int(trial)], "worst_seed": int(seed)}
    return row


def _storm_table(runs: Mapping[str, _ModelResponses]) -> pd.DataFrame:
    columns = ["model", "seed", "date", "added_rain", "added_flow"]
    tables = []
    for name, own in runs.items():
        for seed, storms in enumerate(own.storms):
            trials = {
                "date": storms.days.repeat(len(storms.sizes)),
                "added_rain": np.tile(storms.sizes, len(storms.days)),
                "added_flow": storms.added.ravel(),
            }
            tables.append(pd.DataFrame({"model": name, "seed": seed, **trials}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _recession_table(runs: Mapping[str, _ModelResponses], laws: pd.DataFrame) -> pd.DataFrame:
    """The flow of all models in one drought: that in which the law is broken worst, or else the first."""
    recession = laws[laws["law"] == "recession"].dropna(subset="worst")
    rows = []
    for name, own in runs.items():
        for seed, droughts in enumerate(own.droughts):
            first = recession["date"][recession["worst"].idxmax()] if len(recession) else droughts.index[0]
            dates = pd.date_range(first, periods=droughts.shape[1])
            rows += [(name, seed, *pair) for pair in zip(dates, droughts.loc[first].tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["model", "seed", "date", "flow"])


def _model_row(
    name: str, model: ModelUnderTest, runs: _ModelResponses, observed: pd.Series | None
) -> dict[str, Any]:
    """A model's skill and its highest flows, as medians over the seeds."""
    reached = [one.peak for one in runs.storms if len(one.sizes) > 1]
    return {
        **model_row(name, model, skill_of_seeds([one[USUAL] for one in runs.climates], observed)),
        "highest_possible": np.median(model.ceilings) if len(model.ceilings) else np.nan,
        "highest_reached": np.median(reached) if reached else np.nan,
        "record_flood": np.nan if observed is None else observed.max(),
    }
