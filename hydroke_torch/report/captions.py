"""What the tables hold, and what the verdicts mean. The report and the material for a paper share these words."""

from hydroke_torch.report import tables
from hydroke_torch.report.neuron_section import MOST_UNITS
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Modelled
from hydroke_torch.results.settings import Settings
from hydroke_torch.results.study import Study

SCORES = (
    "NSE is the Nash-Sutcliffe efficiency, R the correlation and KGE the Kling-Gupta efficiency: each is 1 for a perfect "
    "model. Bias is the error in total volume, AARE the mean relative error, and TSx the percentage of days with an error "
    "below x%."
)
ONE_SEED = "There is only one seed, so whether its stores recur was not tested."
VERDICTS = {
    "learned": "In most seeds, an added storm behaves as it would in that store, and the network fits the river. That is a "
    "behaviour: it names no mechanism, and does not show that the river has the store.",
    "built in": "The network has the store because it was given one. That is no evidence about the river.",
    "encoded": "Training made the component easier to read from the neurons. That does not show that the network uses it.",
    "tracked": "The neurons follow it, but were not shown to do better than both untrained neurons and the forecast.",
    "not found": "The neurons were not shown to follow it, beyond its usual season.",
    "undetermined": "The record or the fits are not good enough to judge the neurons, there are none to record, or the "
    "water-balance model has no such store.",
    "marginal": "A close call: a small change in one threshold would give another verdict.",
}


def skill(run: Modelled) -> str:
    return f"{SCORES} {tables.days_scored(run)}"


def baselines(settings: Settings | None) -> str:
    """An examination has no `settings`, and no linear model."""
    linear = f", and the linear model a regression on {linear_inputs(settings)}" if settings else ""
    return f"Persistence is yesterday's flow{linear}."


def linear_inputs(settings: Settings) -> str:
    if settings.recipe.baseline_lags:
        return "past flow and rain"
    return "the network's inputs" + (", past flow among them" if settings.flow_lags else "")


def _of_a_large_network(found: Examination) -> str:
    count = len(found.correlations)
    return f" Of the {count} neurons, these match the components best." if count > MOST_UNITS else ""


def neurons(study: Study) -> str:
    if study.water_balance is not None:
        return (
            "The water in each neuron on training days. A neuron spills when it reaches its capacity. Its time scale is one "
            "over the share that it leaks to the river each day. The last routing neuron is the fast store. Many neurons "
            "overlap, so no single one is a measurement of the basin."
        )
    sampled = (
        " In a large network, that is taken on a sample of the days."
        if study.settings.recipe.has_memory
        else ""
    )
    return (
        "Each neuron's output on training days. Its contribution is the flow that is lost when it is held at its lowest "
        f"value.{sampled}{_of_a_large_network(study.examination)}"
    )


def correlations(found: Examination) -> str:
    sentences = [f"Pearson's r of each neuron on test days.{_of_a_large_network(found)}"]
    if "P(t)" in found.correlations:
        sentences.append(
            "P is rain, Q is flow, and t-1 is yesterday." if "Q(t-1)" in found.correlations else "P is rain."
        )
    if found.findings.controls is None:
        sentences.append(
            "Untrained networks often correlate as well, so these alone are no sign of learning."
        )
    else:
        sentences.append(
            "The best neurons of nine in ten untrained networks lie in the range at the foot. A correlation within it is no "
            "sign of learning."
        )
    return " ".join(sentences)
