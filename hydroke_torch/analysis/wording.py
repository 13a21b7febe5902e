"""Each verdict's reason, in words that claim no more than was tested."""

from collections import Counter

import numpy as np

from hydroke_torch.analysis import verdict as rules
from hydroke_torch.analysis.evidence import Case, Transplant
from hydroke_torch.analysis.verdict import Decision, Rules, Threshold

STORE_NAMES = {"slow": "a slow store", "soil": "a soil store", "snow": "a snow store"}


def obstacle(case: Case, decision: Decision) -> str:
    """Why there is no verdict, as a clause. Empty where there is one."""
    if decision.verdict != rules.UNDETERMINED:
        return ""
    if fit := decision.poor_fit:
        return f"{fit.who} fits too poorly ({fit.period} NSE {fit.nse:.2f}, below {fit.least})"
    if case.obstacle or case.transplant is None:
        return case.obstacle or ""
    return (
        f"this store hardly affects the model's flow ({case.transplant.importance:.1%} of its response to "
        f"another past, below {rules.LEAST_IMPORTANCE:.0%})"
    )


def reason(case: Case, decision: Decision, level: float) -> str:
    if decision.verdict == rules.UNDETERMINED:
        sentences = [f"No verdict: {obstacle(case, decision)}."]
    elif decision.verdict == rules.LEARNED and case.transplant:
        sentences = [_acts_on(case.transplant, decision, Rules(level))]
    else:
        sentences = [_follows(case, decision)]
        if case.transplant:
            sentences.append(_does_not_act_on(case.transplant, decision, Rules(level)))
        elif case.untested:
            sentences.append(f"It was not tested for “learned”: {case.untested}.")
    if case.probed_within_test_years and decision.verdict != rules.UNDETERMINED:
        sentences.append(
            "The training years lack it, so the probe was fitted on its earlier years and scored on the rest."
        )
    if decision.marginal:
        near = " or in ".join(_threshold(one, case, level) for one in decision.marginal)
        sentences.append(f"The verdict is marginal: a small change in {near} would alter it.")
    return " ".join(sentences)


def _in_seeds(count: int, seeds: int) -> str:
    return f", in {count} of {seeds} seeds" if seeds > 1 else " (one network: recurrence not tested)"


def _follows(case: Case, decision: Decision) -> str:
    seeds, passed = case.layers[decision.layer], decision.passed
    r2 = np.median([one.probe.r2 for one in seeds])
    if decision.verdict == rules.NOT_FOUND:
        if r2 < rules.LEAST_R2:
            return f"The neurons account for under {rules.LEAST_R2:.0%} of its variation on test days."
        if passed.tracked:
            return f"The neurons follow it in only {passed.tracked} of {passed.seeds} seeds."
        return "The neurons follow it no better than they follow the same season of other years."
    if decision.verdict == rules.ENCODED:
        smoothed = seeds[0].probe.smoothed_weather_r2
        scale = (
            ""
            if np.isnan(smoothed)
            else f" Its R² is {r2:.2f} from the neurons, and {smoothed:z.2f} from smoothed weather."
        )
        return (
            "It is easier to read from the trained neurons than from untrained ones or the forecast"
            f"{_in_seeds(passed.beats_forecast, passed.seeds)}. Training does that for many series that are not stores.{scale}"
        )
    if seeds[0].controls is None:
        return "The neurons follow it, but there were no untrained networks to tell that from coincidence."
    if decision.stopped_at == 5:
        return f"The neurons follow it, but do better than chance in only {passed.beats_forecast} of {passed.seeds} seeds."
    if decision.stopped_at == 2:
        return "The neurons follow it, but not clearly better than untrained networks do."
    return "The neurons follow it, but add nothing clear to what the forecast, the season and untrained neurons give."


def _share(test: Transplant) -> str:
    middle, low, high = np.nanmedian([(one.reproduced, one.low, one.high) for one in test.shares], axis=0)
    sentence = (
        f"It reproduces {middle:z.0%} of that store's effect on flow (90% interval {low:z.0%} to {high:z.0%})"
    )
    return sentence + ", beyond what a linear model gets from past flow" * test.given_past_flow + "."


def filter_passes(share: float, networks_low: float) -> str:
    """It does as well only if its share reaches the network's interval."""
    how = "does as well" if share >= networks_low else "passes too, though with less"
    return f"A linear filter of the weather {how} ({share:.0%})."


def _acts_on(test: Transplant, decision: Decision, judge: Rules) -> str:
    seeds = _in_seeds(decision.passed.transplant, decision.passed.seeds)
    sentences = f"The network acts on {STORE_NAMES[test.kind]}{seeds}. {_share(test)}"
    if judge.shortfall(test.linear_filter, test.kind) is None:
        low = float(np.nanmedian([one.low for one in test.shares]))
        sentences += f" {filter_passes(test.linear_filter.reproduced, low)}"
    return sentences


def _does_not_act_on(test: Transplant, decision: Decision, judge: Rules) -> str:
    store, passed = STORE_NAMES[test.kind], decision.passed
    if judge.most(passed.transplant, passed.seeds):
        return f"So it is not “learned”, although the network passes the test for {store}. {_share(test)}"
    if passed.transplant:
        return (
            f"The network acts on {store} in only {passed.transplant} of {passed.seeds} seeds. {_share(test)}"
        )
    missed = Counter(judge.shortfall(share, test.kind) for share in test.shares).most_common(1)[0][0]
    why = (
        f"That explains under {rules.LEAST_PARTIAL_R2:.0%} of how it responds to another past."
        if missed == Threshold.PARTIAL_R2
        else f"To pass, the interval must start at {rules.LEAST_BOUND[test.kind]:.0%} or more"
        + f", and the share must be {rules.LEAST_SHARE[test.kind]:.0%} or more"
        * (rules.LEAST_SHARE[test.kind] > rules.LEAST_BOUND[test.kind])
        + "."
    )
    return f"The network was not shown to act on {store}. {_share(test)} {why}"


def _threshold(threshold: Threshold, case: Case, level: float) -> str:
    kind = case.transplant.kind if case.transplant else "slow"
    return {
        Threshold.FIT: "the NSE that a verdict needs",
        Threshold.IMPORTANCE: f"the effect that a store must have ({rules.LEAST_IMPORTANCE:.0%})",
        Threshold.R2: f"the R² that is needed ({rules.LEAST_R2})",
        Threshold.OTHER_YEARS: f"the p-value that is needed against other years ({level:.2g})",
        Threshold.CONTROLS: f"the p-value that is needed against untrained networks ({level:.2g})",
        Threshold.GAIN: f"the gain over the forecast that is needed ({rules.LEAST_GAIN} in R²)",
        Threshold.SHARE: f"the share that is needed ({rules.LEAST_SHARE[kind]:.0%})",
        Threshold.BOUND: f"where the share's interval must start ({rules.LEAST_BOUND[kind]:.0%})",
        Threshold.PARTIAL_R2: f"the partial R² that is needed ({rules.LEAST_PARTIAL_R2})",
        Threshold.SEEDS: "the number of seeds that must pass",
    }[threshold]


def intervention(feedback_held: set[bool]) -> str:
    """How a unit is taken out, given whether that reaches into each recurrent layer's feedback."""
    text = "A neuron is taken out by holding its output at its training mean."
    if True in feedback_held:
        text += " In a recurrent layer this holds inside the recurrence as well as at the read-out."
    if False in feedback_held:
        text += " In a layer with two directions, a projection or no biases, it holds at the read-out only."
    return text
