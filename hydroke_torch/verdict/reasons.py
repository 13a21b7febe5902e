"""The reason for each verdict, and how units were taken out, in words that claim no more than was tested."""

import numpy as np

from hydroke_torch.stores import wording as storms
from hydroke_torch.verdict import rules
from hydroke_torch.verdict.evidence import STORE_OF, ComponentEvidence, StormEvidence
from hydroke_torch.verdict.rules import Decision, Threshold


def obstacle(evidence: ComponentEvidence, decision: Decision) -> str:
    """Why the probes give no verdict, as a clause. Empty unless that leaves it undetermined."""
    if decision.verdict != rules.UNDETERMINED:
        return ""
    if fit := decision.poor_fit:
        return f"{fit.who} fits too poorly, with a {fit.period} NSE below {fit.least}"
    return evidence.obstacle or ""


def reason(evidence: ComponentEvidence, decision: Decision, level: float) -> str:
    """A verdict's reason: what the storm did, what the probes found, and whether it is marginal."""
    if evidence.is_built_in:
        return _built_in(evidence.storm)
    sentences = [_experiment(evidence.storm)] if evidence.storm else []
    if decision.verdict == rules.UNDETERMINED:
        opening = "No verdict on the neurons" if evidence.storm else "No verdict"
        sentences.append(f"{opening}: {obstacle(evidence, decision)}.")
    elif decision.verdict != rules.LEARNED:
        sentences.append(_follows(evidence, decision))
        if evidence.component in STORE_OF and not evidence.storm:
            sentences.append(
                "It was not tested for “learned”: that needs a calibration, and this is only a table of series."
            )
        if evidence.probed_within_test_years:
            sentences.append(
                "The training years lack it, so the probe was fitted on its earlier years and scored on the rest."
            )
    if decision.marginal:
        near = " or in ".join(_threshold(one, level) for one in decision.marginal)
        sentences.append(f"The verdict is marginal: a small change in {near} would alter it.")
    return " ".join(sentences)


def _in_seeds(count: int, seeds: int) -> str:
    return f", in {count} of {seeds} seeds" if seeds > 1 else " (one network: recurrence not tested)"


def _measured(storm: StormEvidence) -> list[str]:
    network, size = storm.network, storm.storm_mm
    measured = f"{storms.behaviour(network, size)} ({storms.uncertainty(network, size)})"
    measured += storms.beside(storm.title, storm.yardstick_effect, size)
    return [f"{measured}.", storms.far_from(storm.reproduced(network.effect), storm.title)]


def _built_in(storm: StormEvidence | None) -> str:
    sentences = ["The network has this store because it was given one, which is no evidence about the river."]
    if storm and storm.network.present is None:
        sentences.append(f"Its effect was not measured: {storm.network.reason}.")
    elif storm:
        sentences += _measured(storm)
    return " ".join(filter(None, sentences))


def _experiment(storm: StormEvidence) -> str:
    network, size = storm.network, storm.storm_mm
    if network.present is None:
        return f"The network was not tested for “learned”: {network.reason}."
    sentences = _measured(storm)
    if network.present:
        sentences.append(f"The network passes{_in_seeds(network.seeds_present, network.seeds)}.")
        sentences.append(storms.caveat(network.store, network.effect))
    else:
        sentences.append(f"It is not “learned”, since {storms.shortfall(network, size)}.")
    return " ".join(filter(None, sentences))


def _follows(evidence: ComponentEvidence, decision: Decision) -> str:
    seeds, passed = evidence.layers[decision.layer], decision.passed
    r2 = np.median([one.probe.r2 for one in seeds])
    if decision.verdict == rules.NOT_FOUND:
        if r2 < rules.LEAST_R2:
            return f"The neurons account for under {rules.LEAST_R2:.0%} of its variation on test days."
        if passed.tracked:
            return f"The neurons follow it in only {passed.tracked} of {passed.seeds} seeds."
        return "The neurons follow it no better than they follow the same season of other years."
    if decision.verdict == rules.ENCODED:
        text = (
            "It is easier to read from the trained neurons than from untrained ones or the forecast"
            f"{_in_seeds(passed.beats_forecast, passed.seeds)}. Training does that for many series that are not stores."
        )
        smoothed = seeds[0].probe.smoothed_weather_r2
        if not np.isnan(smoothed):
            text += f" Its R² is {r2:.2f} from the neurons, and {smoothed:z.2f} from smoothed weather."
        return text
    if seeds[0].controls is None:
        return (
            "The neurons follow it, but no untrained networks were drawn to tell that from coincidence. "
            "The option “controls” draws them."
        )
    if decision.stopped_at == 5:
        return f"The neurons follow it, but do better than chance in only {passed.beats_forecast} of {passed.seeds} seeds."
    if decision.stopped_at == 2:
        return "The neurons follow it, but not clearly better than untrained networks do."
    return "The neurons follow it, but add nothing clear to what the forecast, the season and untrained neurons give."


def _threshold(threshold: Threshold, level: float) -> str:
    return {
        Threshold.FIT: "the NSE that a verdict needs",
        Threshold.EFFECT: "the effect that the storm must have",
        Threshold.R2: f"the R² that is needed ({rules.LEAST_R2})",
        Threshold.OTHER_YEARS: f"the p-value that is needed against other years ({level:.2g})",
        Threshold.CONTROLS: f"the p-value that is needed against untrained networks ({level:.2g})",
        Threshold.GAIN: f"the gain over the forecast that is needed ({rules.LEAST_GAIN} in R²)",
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
