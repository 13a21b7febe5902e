"""The rules that turn evidence into a verdict. docs/verdict.md gives their reasons and error rates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy.special import ndtri

from hydroke_torch.analysis.evidence import Case, Evidence, Fit, Standing, Transplant
from hydroke_torch.analysis.transplant import Share

UNDETERMINED, NOT_FOUND, TRACKED, ENCODED, LEARNED = VERDICTS = (
    "undetermined",
    "not found",
    "tracked",
    "encoded",
    "learned",
)

FALSE_ALARMS = 0.05
LEAST_NSE = 0.5
LEAST_R2 = 0.1
LEAST_GAIN = 0.02
SMALL_GAIN, SMALL_GAIN_SHARE = 0.005, 0.5
LEAST_IMPORTANCE = 0.02
LEAST_PARTIAL_R2 = 0.05
LEAST_SHARE = {"slow": 0.2, "soil": 0.2, "snow": 0.25}
LEAST_BOUND = {"slow": 0.3, "soil": 0.1, "snow": 0.1}
"""The slow store's is higher, since any fading memory looks a little like one."""


class Threshold(StrEnum):
    FIT = "fit"
    IMPORTANCE = "importance"
    R2 = "r2"
    OTHER_YEARS = "other_years"
    CONTROLS = "controls"
    GAIN = "gain"
    SHARE = "share"
    BOUND = "bound"
    PARTIAL_R2 = "partial_r2"
    SEEDS = "seeds"


MARGINS = {
    Threshold.FIT: 0.02,
    Threshold.IMPORTANCE: 0.005,
    Threshold.R2: 0.02,
    Threshold.OTHER_YEARS: 1,  # halvings of the level
    Threshold.CONTROLS: 2,  # standard errors of the lead
    Threshold.GAIN: 0.25,  # of the least gain
    Threshold.SHARE: 0.03,
    Threshold.BOUND: 0.03,
    Threshold.PARTIAL_R2: 0.01,
    Threshold.SEEDS: 1,
}
"""A verdict is marginal if moving one threshold this far, up or down, changes it."""


@dataclass(frozen=True)
class Rules:
    """`level` is each test's rate of false alarms. The threshold `moved` is raised or lowered by its margin."""

    level: float
    moved: Threshold | None = None
    direction: int = 0

    def shift(self, threshold: Threshold) -> float:
        return self.direction * MARGINS[threshold] if threshold is self.moved else 0

    def fits(self, fit: Fit) -> bool:
        return fit.nse >= fit.least + self.shift(Threshold.FIT)

    def matters(self, transplant: Transplant) -> bool:
        return transplant.importance >= LEAST_IMPORTANCE + self.shift(Threshold.IMPORTANCE)

    def tracked(self, evidence: Evidence) -> bool:
        clear = evidence.probe.r2 >= LEAST_R2 + self.shift(Threshold.R2)
        return clear and evidence.probe.p_years <= self.level / 2 ** self.shift(Threshold.OTHER_YEARS)

    def _leads(self, standing: Standing) -> bool:
        return bool(standing.lead >= -ndtri(self.level) + self.shift(Threshold.CONTROLS) * standing.error)

    def beats_untrained(self, evidence: Evidence) -> bool:
        return evidence.controls is not None and self._leads(evidence.controls.alone)

    def beats_forecast(self, evidence: Evidence) -> bool:
        if evidence.controls is None:
            return False
        unexplained = 1 - evidence.probe.joint_r2 + evidence.controls.gain
        needed = min(LEAST_GAIN, max(SMALL_GAIN, SMALL_GAIN_SHARE * unexplained))
        large = evidence.controls.gain >= needed * (1 + self.shift(Threshold.GAIN))
        return large and self._leads(evidence.controls.beside_forecast)

    def encoded(self, evidence: Evidence) -> bool:
        return self.tracked(evidence) and self.beats_untrained(evidence) and self.beats_forecast(evidence)

    def shortfall(self, share: Share, kind: str) -> Threshold | None:
        """The first threshold of the transplant test that `share` misses, or None if it passes."""
        checks = (
            (Threshold.SHARE, share.reproduced, LEAST_SHARE[kind]),
            (Threshold.BOUND, share.low, LEAST_BOUND[kind]),
            (Threshold.PARTIAL_R2, share.partial_r2, LEAST_PARTIAL_R2),
        )
        return next((name for name, value, least in checks if not value >= least + self.shift(name)), None)

    def most(self, count: int, seeds: int) -> bool:
        return count > seeds // 2 + (self.shift(Threshold.SEEDS) if seeds >= 3 else 0)


@dataclass(frozen=True)
class Passed:
    """How many seeds pass question 1; 1 and 2; 1 to 3; and the transplant test."""

    seeds: int
    tracked: int
    beats_untrained: int
    beats_forecast: int
    transplant: int


@dataclass(frozen=True)
class Decision:
    """`stopped_at` is the question that settled it, or 0. `marginal` lists the thresholds that nearly change it."""

    verdict: str
    layer: str
    passed: Passed
    stopped_at: int = 0
    poor_fit: Fit | None = None
    marginal: tuple[Threshold, ...] = ()


def decide(case: Case, level: float) -> Decision:
    """The verdict of the layer that gets furthest. `level` has been corrected for that choice."""
    decision = _best_layer(case, Rules(level))
    marginal = [
        threshold
        for threshold in Threshold
        if any(_best_layer(case, Rules(level, threshold, way)).verdict != decision.verdict for way in (-1, 1))
    ]
    return replace(decision, marginal=tuple(marginal))


def unsettled_seeds(cases: Iterable[Case], level: float) -> set[int]:
    """The networks for which more controls could change a verdict."""
    lenient, strict = (Rules(level, Threshold.CONTROLS, way) for way in (-1, 1))
    return {
        seed
        for case in cases
        if _best_layer(case, lenient).verdict != _best_layer(case, strict).verdict
        for seeds in case.layers.values()
        for seed, evidence in enumerate(seeds)
        if lenient.encoded(evidence) != strict.encoded(evidence)
    }


def _best_layer(case: Case, rules: Rules) -> Decision:
    def reach(decision: Decision) -> tuple:
        r2 = np.median([evidence.probe.r2 for evidence in case.layers[decision.layer]])
        return VERDICTS.index(decision.verdict), decision.passed.beats_forecast, np.nan_to_num(r2)

    decisions = [_in_layer(case, layer, seeds, rules) for layer, seeds in case.layers.items()]
    if len(decisions) > 1:
        return max(decisions, key=reach)
    return decisions[0] if decisions else _in_layer(case, "", (), rules)


def _in_layer(case: Case, layer: str, seeds: Sequence[Evidence], rules: Rules) -> Decision:
    test = case.transplant
    passed = Passed(
        seeds=len(seeds),
        tracked=sum(map(rules.tracked, seeds)),
        beats_untrained=sum(rules.tracked(one) and rules.beats_untrained(one) for one in seeds),
        beats_forecast=sum(map(rules.encoded, seeds)),
        transplant=sum(rules.shortfall(share, test.kind) is None for share in test.shares) if test else 0,
    )
    poor_fit = next((fit for fit in case.fits if not rules.fits(fit)), None)
    if poor_fit or case.obstacle or (test and not rules.matters(test)):
        return Decision(UNDETERMINED, layer, passed, poor_fit=poor_fit)
    if not rules.most(passed.tracked, passed.seeds):
        return Decision(NOT_FOUND, layer, passed, stopped_at=1)
    if test and rules.most(passed.transplant, passed.seeds):
        return Decision(LEARNED, layer, passed)
    if rules.most(passed.beats_forecast, passed.seeds):
        return Decision(ENCODED, layer, passed, stopped_at=4 if test else 0)
    if passed.beats_forecast:
        return Decision(TRACKED, layer, passed, stopped_at=5)
    return Decision(
        TRACKED, layer, passed, stopped_at=3 if rules.most(passed.beats_untrained, passed.seeds) else 2
    )
