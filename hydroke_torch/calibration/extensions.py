"""Whether the training years support a snow store, an ET factor or a slower recession."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hydroke_torch.basin.climate import snow_fraction
from hydroke_torch.calibration.fitting import NEARLY_EQUAL, ModelFit, Search, best_genes, fit_model
from hydroke_torch.calibration.objective import Objective
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.models.extensions import SNOW
from hydroke_torch.models.simulation import run_model
from hydroke_torch.models.soundness import only_fills
from hydroke_torch.progress import Progress, silent

EXTENSIONS = {"snow store": SNOW, "ET factor": ("et_factor",)}
"""Each extension's parameters. A model tries snow first, or the ET factor would be fitted to its absence."""
FEWEST_YEARS = 2
LEAST_SNOW = 0.01
TRIAL_RESTARTS = 4
WHAT_IS_NEEDED = f"gains {NEARLY_EQUAL} and improves most years"

ParameterValues = dict[str, float]


@dataclass(frozen=True)
class Gain:
    """What one fit gains over another: the rise in the training `measure`, and how many of the `years` it improves."""

    measure: str
    rise: float
    improved: int
    years: int

    @property
    def is_clear(self) -> bool:
        """Whether it is large enough and holds in most years. In a dry basin, spare parameters can win the total on one flood."""
        return self.rise >= NEARLY_EQUAL and 2 * self.improved > self.years

    def __str__(self) -> str:
        change = f"the training {self.measure} by {self.rise:+z.4f}"
        years = f"{self.improved} of {self.years} years"
        if self.is_clear:
            return f"it changes {change}, and improves {years}"
        return f"it would change {change}, and improve {years}"


class TrainingYears:
    """The years on which two fits are compared: the `forcing`, and the `observed` flow that `objective` scores."""

    def __init__(self, objective: Objective, forcing: pd.DataFrame, observed: pd.Series) -> None:
        self.objective, self.forcing, self.observed = objective, forcing, observed.dropna()
        self.count = len(self.observed) // 365

    def loss(self, fit: ParameterValues) -> float:
        return self.objective.of_population({name: np.array([value]) for name, value in fit.items()})[0]

    def simulation(self, fit: ParameterValues) -> pd.DataFrame:
        return run_model(self.objective.model, fit, self.forcing).loc[self.observed.index]

    def gain(self, fit: ParameterValues, over: ParameterValues) -> Gain:
        measure = {"kge": "KGE", "sqrt_sse": "NSE of √flow"}.get(self.objective.name, "NSE")
        rise = (self.loss(over) - self.loss(fit)) / self.objective.loss_of_no_skill
        improved = int((self._yearly_errors(fit) < self._yearly_errors(over)).sum())
        return Gain(measure, rise, improved, self.count)

    def _yearly_errors(self, fit: ParameterValues) -> np.ndarray:
        power = 0.5 if self.objective.name == "sqrt_sse" else 1
        errors = self.simulation(fit)["flow"] ** power - self.observed**power
        return np.array([year @ year for year in np.array_split(errors.to_numpy(), self.count)])


def choose_extensions(
    search: Search, training: TrainingYears, space: SearchSpace, restarts: int, progress: Progress = silent
) -> tuple[SearchSpace, tuple[str, ...]]:
    """`space` with the extensions that clearly improve the fit to the `training` years, and a sentence on each."""
    model = space.model
    if training.count < FEWEST_YEARS:
        untried = " or ".join(model.extensions)
        return space, (f"No {untried} was tried: that needs {FEWEST_YEARS} training years.",)

    def fitted(candidate: SearchSpace) -> ParameterValues:
        genes = best_genes(search.runs(candidate, min(restarts, TRIAL_RESTARTS)))
        return {name: float(value) for name, value in candidate.decode(genes).items()}

    fit, sentences = fitted(space), []
    for number, name in enumerate(model.extensions, start=1):
        parameters = EXTENSIONS[name]
        if parameters[0] in space.ranges:
            pass  # the user has fixed or bounded it
        elif parameters == SNOW and (reason := _no_snow(training.forcing.loc[training.observed.index])):
            sentences.append(f"{model.title} has no {name}: {reason}.")
        else:
            richer = fitted(space.including(parameters))
            # The richer search may just have found a better optimum, which is no credit to the extension.
            fit = min(fit, {own: richer[own] for own in fit}, key=training.loss)
            gain = training.gain(richer, over=fit)
            if gain.is_clear:
                space, fit = space.including(parameters), richer
                sentences.append(f"{model.title} uses the {name}: {gain}.")
            else:
                needed = f"It is used only if it {WHAT_IS_NEEDED}."
                sentences.append(f"{model.title} has no {name}: {gain}. {needed}")
        progress(f"Trying {model.title}'s extensions", number, len(model.extensions))
    return space, tuple(sentences)


def _no_snow(forcing: pd.DataFrame) -> str | None:
    """Why no snow store is tried, or None. Where it hardly snows, it would only be spare parameters to overfit with."""
    if "temperature" not in forcing:
        return "that needs temperature over the whole record"
    if not snow_fraction(forcing) >= LEAST_SNOW:
        return f"under {LEAST_SNOW:.0%} of the training years' precipitation falls below 0 °C"
    return None


def try_slower_store(
    search: Search, training: TrainingYears, space: SearchSpace, fit: ModelFit, restarts: int, refine: bool
) -> ModelFit:
    """`fit`, or a clearly better one beyond the bound that stopped its recession. A sentence says which.

    The slower range is searched apart, since one search over both is drawn to a store that only fills.
    """
    assert space.model.slower_recession is not None
    name, (bound, slowest) = space.model.slower_recession
    is_stopped = name in fit.on_bounds and fit.parameters[name] > sum(space.ranges[name]) / 2
    if not is_stopped or training.count < FEWEST_YEARS:
        return fit

    def noting(chosen: ModelFit, finding: str) -> ModelFit:
        return replace(chosen, extensions=(f"{space.model.title}'s {name} {finding}.",))

    beyond = SearchSpace(space.model, space.ranges | {name: (bound, slowest)})
    # A short trial comes first, since most rivers gain nothing.
    for runs, refined in ((min(restarts, TRIAL_RESTARTS), False), (restarts, refine)):
        slower = fit_model(search, beyond, runs, refined)
        gain = training.gain(slower.parameters, over=fit.parameters)
        if not gain.is_clear:
            return noting(fit, f"does not go past {bound}: {gain}. It does so only if that {WHAT_IS_NEEDED}")
    if fault := only_fills(training.simulation(slower.parameters)):
        return noting(fit, f"does not go past {bound}: there, {fault}")
    return noting(slower, f"goes past {bound}, and was searched up to {slowest}: {gain}")
