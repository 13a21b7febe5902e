"""The rules that turn evidence into a verdict. docs/verdict.md gives their reasons and error rates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import ndtri

from hydroke_torch.probes.evidence import LeadOverControls, ProbeEvidence
from hydroke_torch.stores.rules import FIT_MARGIN
from hydroke_torch.verdict.evidence import ComponentEvidence, RequiredSkill

UNDETERMINED, NOT_FOUND, TRACKED, ENCODED, LEARNED = VERDICTS = (
    "undetermined",
    "not found",
    "tracked",
    "encoded",
    "learned",
)

FALSE_ALARMS = 0.05
LEAST_R2 = 0.1
LEAST_GAIN = 0.02
SMALL_GAIN, SMALL_GAIN_SHARE = 0.005, 0.5


class Threshold(StrEnum):
    FIT = "fit"
    EFFECT = "effect"
    R2 = "r2"
    OTHER_YEARS = "other_years"
    CONTROLS = "controls"
    GAIN = "gain"
    SEEDS = "seeds"


MARGINS = {
    Threshold.FIT: FIT_MARGIN,
    Threshold.R2: 0.02,
    Threshold.OTHER_YEARS: 1,  # halvings of the level
    Threshold.CONTROLS: 2,  # standard errors of the lead
    Threshold.GAIN: 0.25,  # of the least gain
    Threshold.SEEDS: 1,
}
"""A verdict is marginal if moving one threshold this far, up or down, changes it. The store experiments have their own."""


@dataclass(frozen=True)
class VerdictRules:
    """`level` is each test's rate of false alarms. The threshold `moved` is raised or lowered by its margin."""

    level: float
    moved: Threshold | None = None
    direction: int = 0

    def shift(self, threshold: Threshold) -> float:
        return self.direction * MARGINS[threshold] if threshold is self.moved else 0

    def fits(self, fit: RequiredSkill) -> bool:
        return fit.nse >= fit.least + self.shift(Threshold.FIT)

    def tracked(self, evidence: ProbeEvidence) -> bool:
        clear = evidence.probe.r2 >= LEAST_R2 + self.shift(Threshold.R2)
        return clear and evidence.probe.p_years <= self.level / 2 ** self.shift(Threshold.OTHER_YEARS)

    def _leads(self, standing: LeadOverControls) -> bool:
        return bool(standing.lead >= -ndtri(self.level) + self.shift(Threshold.CONTROLS) * standing.error)

    def beats_untrained(self, evidence: ProbeEvidence) -> bool:
        return evidence.controls is not None and self._leads(evidence.controls.alone)

    def beats_forecast(self, evidence: ProbeEvidence) -> bool:
        if evidence.controls is None:
            return False
        unexplained = 1 - evidence.probe.joint_r2 + evidence.controls.gain
        needed = min(LEAST_GAIN, max(SMALL_GAIN, SMALL_GAIN_SHARE * unexplained))
        large = evidence.controls.gain >= needed * (1 + self.shift(Threshold.GAIN))
        return large and self._leads(evidence.controls.beside_forecast)

    def encoded(self, evidence: ProbeEvidence) -> bool:
        return self.tracked(evidence) and self.beats_untrained(evidence) and self.beats_forecast(evidence)

    def most(self, count: int, seeds: int) -> bool:
        return count > seeds // 2 + (self.shift(Threshold.SEEDS) if seeds >= 3 else 0)


@dataclass(frozen=True)
class SeedCounts:
    """How many seeds pass question 1; 1 and 2; and 1 to 3."""

    seeds: int
    tracked: int
    beats_untrained: int
    beats_forecast: int


@dataclass(frozen=True)
class Decision:
    """`probe_verdict` is what the probes find. It is the verdict too, unless the store is learned.

    `stopped_at` is the question that settled it, or 0. `marginal` lists the thresholds that nearly change it.
    """

    probe_verdict: str
    layer: str
    passed: SeedCounts
    stopped_at: int = 0
    poor_fit: RequiredSkill | None = None
    marginal: tuple[Threshold, ...] = ()
    is_learned: bool = False

    @property
    def verdict(self) -> str:
        return LEARNED if self.is_learned else self.probe_verdict


def decide(case: ComponentEvidence, level: float) -> Decision:
    """The probes' word is that of the layer that gets furthest. `level` has been corrected for that choice."""
    decision, network = _best_layer(case, VerdictRules(level)), case.storm and case.storm.network
    close = set(map(Threshold, network.marginal.split())) if network else set()
    if network and network.present:
        decision = replace(decision, is_learned=True, stopped_at=0)
    else:
        close |= {
            threshold
            for threshold in MARGINS
            if any(
                _best_layer(case, VerdictRules(level, threshold, way)).verdict != decision.verdict
                for way in (-1, 1)
            )
        }
    if decision.verdict == ENCODED and network and network.seeds_tested:
        decision = replace(decision, stopped_at=4)
    return replace(decision, marginal=tuple(threshold for threshold in Threshold if threshold in close))


def unsettled_seeds(cases: Iterable[ComponentEvidence], level: float) -> set[int]:
    """The networks for which more controls could change a verdict."""
    lenient, strict = (VerdictRules(level, Threshold.CONTROLS, way) for way in (-1, 1))
    return {
        seed
        for case in cases
        if not (case.storm and case.storm.network.present)
        if _best_layer(case, lenient).verdict != _best_layer(case, strict).verdict
        for seeds in case.layers.values()
        for seed, evidence in enumerate(seeds)
        if lenient.encoded(evidence) != strict.encoded(evidence)
    }


def _best_layer(case: ComponentEvidence, rules: VerdictRules) -> Decision:
    def reach(decision: Decision) -> tuple:
        r2 = np.median([evidence.probe.r2 for evidence in case.layers[decision.layer]])
        return VERDICTS.index(decision.verdict), decision.passed.beats_forecast, np.nan_to_num(r2)

    decisions = [_in_layer(case, layer, seeds, rules) for layer, seeds in case.layers.items()]
    if len(decisions) > 1:
        return max(decisions, key=reach)
    return decisions[0] if decisions else _in_layer(case, "", (), rules)


def _in_layer(
    case: ComponentEvidence, layer: str, seeds: Sequence[ProbeEvidence], rules: VerdictRules
) -> Decision:
    passed = SeedCounts(
        seeds=len(seeds),
        tracked=sum(map(rules.tracked, seeds)),
        beats_untrained=sum(rules.tracked(one) and rules.beats_untrained(one) for one in seeds),
        beats_forecast=sum(map(rules.encoded, seeds)),
    )
    poor_fit = next((fit for fit in case.fits if not rules.fits(fit)), None)
    if poor_fit or case.obstacle:
        return Decision(UNDETERMINED, layer, passed, poor_fit=poor_fit)
    if not rules.most(passed.tracked, passed.seeds):
        return Decision(NOT_FOUND, layer, passed, stopped_at=1)
    if rules.most(passed.beats_forecast, passed.seeds):
        return Decision(ENCODED, layer, passed)
    if passed.beats_forecast:
        return Decision(TRACKED, layer, passed, stopped_at=5)
    return Decision(
        TRACKED, layer, passed, stopped_at=3 if rules.most(passed.beats_untrained, passed.seeds) else 2
    )
