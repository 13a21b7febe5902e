"""Every experiment on every model, as tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from hydroke_torch.analysis.laws import climate, experiments, rules
from hydroke_torch.analysis.laws.experiments import CLIMATES, Setting, Storms
from hydroke_torch.analysis.laws.rules import LAWS, MOST_BROKEN, Trials
from hydroke_torch.data.scenarios import Climate
from hydroke_torch.errors import NotTestable
from hydroke_torch.metrics import skill
from hydroke_torch.progress import Progress, silent
from hydroke_torch.simulators.scenario import Simulator

Outcome = TypeVar("Outcome")
Days = Callable[[], pd.DatetimeIndex]
"""Picks an experiment's days, or raises `NotTestable`."""
_LAW_COLUMNS = [
    *("model", "law", "holds", "broken", "typical", "worst", "date", "worst_seed"),
    *("trials", "seeds", "seeds_broken", "reason"),
]


@dataclass(frozen=True, eq=False)
class Contestant:
    """A model with simulators for its seeds, or with the `obstacle` that leaves it none.

    `ceilings` are the highest flows that the seeds can give at all, where that is known.
    """

    title: str
    seeds: Sequence[Simulator] = ()
    ceilings: Sequence[float] = ()
    obstacle: str = ""


@dataclass(frozen=True, eq=False)
class LawTables:
    """docs/laws.md lists the columns."""

    laws: pd.DataFrame
    storms: pd.DataFrame
    recessions: pd.DataFrame
    climate: pd.DataFrame
    models: pd.DataFrame


@dataclass(eq=False)
class _Runs:
    """What one model's seeds did. `blank` says why each law that it could not be tried on was not."""

    storms: list[Storms] = field(default_factory=list)
    droughts: list[pd.DataFrame] = field(default_factory=list)
    climates: list[Mapping[Climate, pd.Series]] = field(default_factory=list)
    blank: dict[str, str] = field(default_factory=dict)

    def attempt(self, laws: Sequence[str], experiment: Callable[[], list[Outcome]]) -> list[Outcome]:
        try:
            return experiment()
        except NotTestable as reason:
            self.blank = dict.fromkeys(laws, str(reason)) | self.blank
            return []


def check_laws(
    contestants: Mapping[str, Contestant],
    setting: Setting,
    observed: pd.Series | None,
    progress: Progress = silent,
) -> LawTables:
    """All models get the same storms and droughts."""
    everyone = [one.seeds[0] for one in contestants.values() if one.seeds]
    storm_days, drought_days = (
        cache(partial(pick, everyone, setting)) for pick in (experiments.storm_days, experiments.drought_days)
    )
    runs, law_rows, climate_rows = {}, [], []
    for name, contestant in contestants.items():
        own = runs[name] = _experiments(contestant, storm_days, drought_days, setting)
        trials = _trials(own, setting)
        law_rows += [
            {"model": name, "law": law, **_summary(trials.get(law, []), own.blank.get(law))} for law in LAWS
        ]
        if own.climates:
            climate_rows += climate.model_rows(
                name, own.climates, _testable_climates(contestant, own, setting)
            )
        progress("Checking the laws of water", len(runs), len(contestants))
    if observed is not None:
        climate_rows += climate.record_rows(setting.weather["rain"], observed)
    laws = pd.DataFrame(law_rows, columns=_LAW_COLUMNS)
    return LawTables(
        laws=laws.astype({"holds": "boolean", "date": setting.test.dtype, "worst_seed": "Int64"}),
        storms=_storm_table(runs).astype({"date": setting.test.dtype}),
        recessions=_recession_table(runs, laws).astype({"date": setting.test.dtype}),
        climate=pd.DataFrame(climate_rows, columns=climate.COLUMNS),
        models=pd.DataFrame(_model_row(name, contestants[name], own, observed) for name, own in runs.items()),
    )


def _experiments(contestant: Contestant, storm_days: Days, drought_days: Days, setting: Setting) -> _Runs:
    if not contestant.seeds:
        return _Runs(blank=dict.fromkeys(LAWS, contestant.obstacle))
    runs, seeds, can = _Runs(), contestant.seeds, contestant.seeds[0].abilities
    runs.blank = {law: reason for law in LAWS if (reason := _inability(law, contestant.seeds[0]))}
    sizes = setting.storm_sizes[: 4 if can.beyond_record else 1]
    if "rain" in can.in_units:
        runs.storms = runs.attempt(LAWS[:4], lambda: experiments.add_storms(seeds, storm_days(), sizes))
    if "rain" in can.takes:
        runs.droughts = runs.attempt(["recession"], lambda: experiments.stop_rain(seeds, drought_days()))
    runs.climates = runs.attempt(["evaporation"], lambda: experiments.run_climates(seeds, setting))
    for variable, laws, changed in (("rain", LAWS[:5], Climate(rain=10)), ("PET", LAWS[5:], Climate(pet=10))):
        if runs.climates and not _responds(runs, changed):
            runs.blank = dict.fromkeys(laws, f"its flow does not depend on {variable}") | runs.blank
    return runs


def _inability(law: str, simulator: Simulator) -> str | None:
    can, (variable, name) = simulator.abilities, ("et", "PET") if law == "evaporation" else ("rain", "rain")
    if variable not in can.takes:
        return f"it has no input of {name}"
    if variable not in can.in_units and law != "recession":
        return f"its {name} is not the basin's, so the unit is unknown"
    if law == "large_storms" and not can.beyond_record:
        return "the scaling of its rain is not known beyond the record"
    return None


def _responds(runs: _Runs, changed: Climate) -> bool:
    return any(
        (one[changed] - one[Climate()]).abs().max() > 1e-6 * one[Climate()].abs().mean()
        for one in runs.climates
    )


def _testable_climates(contestant: Contestant, runs: _Runs, setting: Setting) -> list[Climate]:
    """A change that reaches only some of a model's inputs would give a wrong figure, so it gives none."""
    can = contestant.seeds[0].abilities
    warmed = {"temperature", "et"} if setting.warming.abs().sum() else {"temperature"}
    testable = []
    for one in CLIMATES[1:]:
        touched = can.takes & ({"rain"} if one.rain else {"et"} if one.pet else warmed)
        if (
            touched <= can.in_units
            and _responds(runs, one)
            and not (one.temperature and can.has_other_weather)
        ):
            testable.append(one)
    return testable


def _trials(runs: _Runs, setting: Setting) -> dict[str, list[Trials]]:
    usual = [one[Climate()].mean() for one in runs.climates] or [one.mean_flow for one in runs.storms]
    usual = usual or [one[0].mean() for one in runs.droughts]
    judges: dict[str, Callable[[], Any]] = {
        "causality": lambda: map(rules.causality, runs.storms),
        "monotonicity": lambda: map(rules.monotonicity, runs.storms),
        "water_balance": lambda: (rules.water_balance(one, setting.runoff_ratio) for one in runs.storms),
        "large_storms": lambda: map(rules.large_storms, runs.storms),
        "recession": lambda: map(rules.recession, runs.droughts, usual),
        "evaporation": lambda: map(rules.evaporation, runs.climates),
    }
    return {law: list(judge()) for law, judge in judges.items() if law not in runs.blank}


def _summary(seeds: Sequence[Trials], blank: str | None) -> dict[str, Any]:
    """Over the trials of all seeds together."""
    if blank:
        return {"trials": 0, "seeds": 0, "seeds_broken": 0, "reason": blank}
    amounts, broken = np.array([one.amount for one in seeds]), np.array([one.broken for one in seeds])
    seed, trial = np.unravel_index(amounts.argmax(), amounts.shape)
    row = {
        "holds": bool(broken.mean() < MOST_BROKEN),
        "broken": broken.mean(),
        "trials": broken.size,
        "seeds": len(seeds),
        "seeds_broken": int((broken.mean(1) >= MOST_BROKEN).sum()),
        "reason": "",
    }
    if broken.any():
        row |= {"typical": np.median(amounts[broken]), "worst": amounts.max()}
        row |= {"date": seeds[int(seed)].days[int(trial)], "worst_seed": int(seed)}
    return row


def _storm_table(runs: Mapping[str, _Runs]) -> pd.DataFrame:
    rows = [
        (name, seed, day, size, added)
        for name, own in runs.items()
        for seed, storms in enumerate(own.storms)
        for day, each in zip(storms.days, storms.added.tolist(), strict=True)
        for size, added in zip(storms.sizes.tolist(), each, strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "seed", "date", "added_rain", "added_flow"])


def _recession_table(runs: Mapping[str, _Runs], laws: pd.DataFrame) -> pd.DataFrame:
    """One drought for all models: the one in which the law is broken worst, or else the first."""
    recession = laws[laws["law"] == "recession"].dropna(subset="worst")
    rows = []
    for name, own in runs.items():
        for seed, droughts in enumerate(own.droughts):
            first = recession["date"][recession["worst"].idxmax()] if len(recession) else droughts.index[0]
            dates = pd.date_range(first, periods=droughts.shape[1])
            rows += [(name, seed, *pair) for pair in zip(dates, droughts.loc[first].tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["model", "seed", "date", "flow"])


def _model_row(name: str, contestant: Contestant, runs: _Runs, observed: pd.Series | None) -> dict[str, Any]:
    """Medians over the seeds."""
    flows = [one[Climate()] for one in runs.climates]
    known = observed.reindex(flows[0].index).dropna() if flows and observed is not None else ()
    each = [skill(observed=known, simulated=flow) for flow in flows if len(known)]
    scores = pd.DataFrame(each, columns=["nse", "bias"], dtype=float)
    reached = [one.peak for one in runs.storms if len(one.sizes) > 1]
    return {
        "model": name,
        "title": contestant.title,
        "on_own_forecasts": bool(contestant.seeds) and contestant.seeds[0].abilities.feeds_back,
        "nse": scores["nse"].median(),
        "worst_nse": scores["nse"].min(),
        "best_nse": scores["nse"].max(),
        "bias": scores["bias"].median(),
        "highest_possible": np.median(contestant.ceilings) if len(contestant.ceilings) else np.nan,
        "highest_reached": np.median(reached) if reached else np.nan,
        "record_flood": np.nan if observed is None else observed.max(),
    }
