"""The one path from networks and yardsticks to verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from hydroke_torch.analysis import tabulating, wording
from hydroke_torch.analysis.ablation import ablate
from hydroke_torch.analysis.evidence import INPUT, MAIN, STORE_OF, Case, Fit, StormEvidence
from hydroke_torch.analysis.findings import Findings
from hydroke_torch.analysis.probing import Probing
from hydroke_torch.analysis.subject import Subject, Yardstick
from hydroke_torch.analysis.verdict import FALSE_ALARMS, decide, unsettled_seeds
from hydroke_torch.experiments.model_under_test import NETWORK
from hydroke_torch.instrument.holding import feedback_is_held
from hydroke_torch.progress import Progress, silent
from hydroke_torch.stores.measuring import MeasuredStores
from hydroke_torch.stores.rules import LEAST_NSE

MOST_CONTROLS = 200
MOST_INPUTS_PROBED = 12


@dataclass(frozen=True, eq=False)
class Trial:
    """What the networks are judged against, and on which days. `yardsticks[MAIN]` gives the verdicts.

    `stores` are the experiments, which need a calibration's weather. `shown_inputs` are probed
    too, to show how well untrained neurons correlate with them.
    """

    yardsticks: Mapping[str, Yardstick]
    train: pd.Index
    test: pd.Index
    weather: pd.DataFrame | None
    stores: MeasuredStores | None
    shown_inputs: pd.DataFrame | None = None


@dataclass(frozen=True)
class Effort:
    """`controls` is the most untrained networks of each kind. `comparisons` replaces the number of components."""

    controls: int = MOST_CONTROLS
    comparisons: int | None = None
    least_nse: float | None = LEAST_NSE
    seed: int = 0


def judge(subject: Subject, trial: Trial, effort: Effort, progress: Progress = silent) -> Findings:
    components = trial.yardsticks[MAIN].components
    level = FALSE_ALARMS / ((effort.comparisons or components.shape[1]) * len(subject.trained[0].layers))
    probing = Probing(subject, _series(trial), (trial.train, trial.test), trial.weather, level, effort.seed)
    roles = _roles(subject, trial)
    costs = {} if roles is None else roles.set_index(["seed", "unit"])["cost"].to_dict()
    fits = _network_fits(subject, trial, effort.least_nse)

    def cases() -> list[Case]:
        evidence = probing.evidence(costs)
        return [
            _case(
                (name, component), yardstick, evidence.get((name, component), {}), probing, trial.stores, fits
            )
            for name, yardstick in trial.yardsticks.items()
            for component in _components(yardstick, trial.stores)
        ]

    unsettled = set(range(len(subject.networks))) if probing.panels else set()
    while unsettled := {seed for seed in unsettled if probing.drawn[seed] < effort.controls}:
        probing.draw_controls(sorted(unsettled), effort.controls, progress)
        unsettled = unsettled_seeds((case for case in cases() if case.yardstick == MAIN), level)

    decided = [(case, decide(case, level)) for case in cases()]
    verdicts, others = tabulating.verdict_tables(decided, level)
    main = [(case, decision) for case, decision in decided if case.yardstick == MAIN]
    held = feedback_is_held(subject.networks[0], subject.recorder) if subject.recorder else set()
    return Findings(
        verdicts=verdicts,
        evidence=tabulating.evidence_table(probing.evidence(costs), level),
        yardsticks=others,
        controls=tabulating.control_quantiles(probing),
        roles=roles,
        control_count=max(probing.drawn, default=0),
        intervention="" if roles is None else wording.intervention(held),
        carriers=tabulating.carriers(main, trial.stores.models[NETWORK].units) if trial.stores else None,
        estimates=tabulating.estimates(main, probing, subject.shown),
    )


def _series(trial: Trial) -> pd.DataFrame:
    tables = {name: yardstick.components for name, yardstick in trial.yardsticks.items()}
    if trial.shown_inputs is not None and trial.shown_inputs.shape[1] <= MOST_INPUTS_PROBED:
        tables[INPUT] = trial.shown_inputs.reindex(tables[MAIN].index)
    return pd.concat(tables, axis=1, names=["yardstick", "component"], sort=True)


def _roles(subject: Subject, trial: Trial) -> pd.DataFrame | None:
    if subject.recorder is None or subject.observed is None:
        return None
    return ablate(subject.networks, subject.recorder, subject.observed, trial.train, trial.test)


def _network_fits(subject: Subject, trial: Trial, least: float | None) -> tuple[Fit, ...]:
    scores = {"training": subject.median_nse(trial.train), "test": subject.median_nse(trial.test)}
    return tuple(
        Fit("the network", period, score, least)
        for period, score in scores.items()
        if score is not None and least is not None
    )


def _components(yardstick: Yardstick, stores: MeasuredStores | None) -> list[str]:
    """A model's own, and the stores that it lacks but the networks were tested for."""
    own = list(yardstick.components)
    if stores is None or yardstick.model is None:
        return own
    networks = stores.measurements[NETWORK]
    return own + [
        name for name, store in STORE_OF.items() if name not in own and networks[store].seeds_tested
    ]


def _storm_evidence(
    component: str, yardstick: Yardstick, stores: MeasuredStores | None
) -> StormEvidence | None:
    if stores is None or component not in STORE_OF:
        return None
    store, model = STORE_OF[component], yardstick.model
    network = stores.measurements[NETWORK][store]
    if model is None:
        return StormEvidence(stores.storm_mm, network)
    return StormEvidence(
        stores.storm_mm, network, stores.measurements[model][store], stores.models[model].title
    )


def _case(
    key: tuple[str, str],
    yardstick: Yardstick,
    layers: dict,
    probing: Probing,
    stores: MeasuredStores | None,
    network_fits: tuple[Fit, ...],
) -> Case:
    component, panel = key[1], probing.panel_of(key)
    obstacle = yardstick.obstacle or yardstick.absent.get(component) or probing.obstacles.get(key)
    if component not in yardstick.components:
        obstacle = "the water-balance model has no such component to set them against"
    return Case(
        *key,
        layers=layers,
        fits=(*yardstick.fits, *network_fits),
        obstacle=obstacle,
        storm=_storm_evidence(component, yardstick, stores),
        probed_within_test_years=panel is not None and panel.own_split,
    )
