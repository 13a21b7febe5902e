"""Whether the training years support a snow store and an ET factor."""

import numpy as np
import pandas as pd

from hydroke_torch.calibration.fitting import NEARLY_EQUAL, Search, best_genes
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.data.climate import snow_fraction
from hydroke_torch.models.simulation import simulate
from hydroke_torch.models.snow import SNOW
from hydroke_torch.progress import Progress, silent

EXTENSIONS = {"snow store": SNOW, "ET factor": ("et_factor",)}
"""A model tries snow first, or the ET factor would be fitted to its absence."""
LEAST_SNOW = 0.01
FEWEST_YEARS = 2
MOST_RESTARTS = 4

Fit = dict[str, float]


def choose_extensions(
    search: Search,
    forcing: pd.DataFrame,
    observed: pd.Series,
    space: SearchSpace,
    restarts: int,
    progress: Progress = silent,
) -> tuple[SearchSpace, tuple[str, ...]]:
    """`space` with the extensions that clearly improve the fit to `observed`, and a sentence on each.

    Most years must improve, since in a dry basin spare parameters can win the total on one flood.
    """
    objective, model, observed = search.objective, space.model, observed.dropna()
    years = len(observed) // 365
    if years < FEWEST_YEARS:
        return space, (
            f"No {' or '.join(model.extensions)} was tried: that needs {FEWEST_YEARS} training years.",
        )
    power = 0.5 if objective.name == "sqrt_sse" else 1
    measure = {"kge": "KGE", "sqrt_sse": "NSE of √flow"}.get(objective.name, "NSE")

    def fitted(candidate: SearchSpace) -> Fit:
        genes = best_genes(search.runs(candidate, min(restarts, MOST_RESTARTS)))
        return {name: float(value) for name, value in candidate.decode(genes).items()}

    def loss(fit: Fit) -> float:
        return objective.of_population({name: np.array([value]) for name, value in fit.items()})[0]

    def yearly_errors(fit: Fit) -> np.ndarray:
        errors = simulate(model, fit, forcing)["flow"][observed.index] ** power - observed**power
        return np.array([year @ year for year in np.array_split(errors.to_numpy(), years)])

    fit, sentences = fitted(space), []
    for number, name in enumerate(model.extensions, start=1):
        parameters = EXTENSIONS[name]
        if parameters[0] in space.ranges:
            pass  # the user has fixed or bounded it
        elif parameters == SNOW and (reason := _no_snow(forcing.loc[observed.index])):
            sentences.append(f"{model.title} has no {name}: {reason}.")
        else:
            richer = fitted(space.including(parameters))
            # The richer search may just have found a better optimum, which is no credit to the extension.
            fit = min(fit, {name: richer[name] for name in fit}, key=loss)
            gain = (loss(fit) - loss(richer)) / objective.loss_of_no_skill
            improved = int((yearly_errors(richer) < yearly_errors(fit)).sum())
            evidence = f"the training {measure} by {gain:+z.4f}, and improve"
            if gain >= NEARLY_EQUAL and 2 * improved > years:
                space, fit = space.including(parameters), richer
                sentences.append(
                    f"{model.title} uses the {name}: it changes {evidence}s {improved} of {years} years."
                )
            else:
                sentences.append(
                    f"{model.title} has no {name}: it would change {evidence} {improved} of {years} years. "
                    f"It is used only if it gains {NEARLY_EQUAL} and improves most years."
                )
        progress(f"Trying {model.title}'s extensions", number, len(model.extensions))
    return space, tuple(sentences)


def _no_snow(forcing: pd.DataFrame) -> str | None:
    """Where it hardly snows, the store would only be spare parameters to overfit with."""
    if "temperature" not in forcing:
        return "that needs temperature over the whole record"
    if not snow_fraction(forcing) >= LEAST_SNOW:
        return f"under {LEAST_SNOW:.0%} of the training years' precipitation falls below 0 °C"
    return None
