"""Fitting a model: several runs of the genetic algorithm, then gradient refinement where it has gradients."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize

from hydroke_torch.calibration.genetic import Evolution, evolve
from hydroke_torch.calibration.objective import Objective
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.progress import Progress, silent
from hydroke_torch.runtime import spawn_seeds

REFINEMENT_STEPS = 40
NEARLY_EQUAL = 0.01
"""The difference in NSE or KGE within which two fits are as good as each other."""


@dataclass(frozen=True, eq=False)
class ModelFit:
    """A calibrated model: the best parameters seen, and their score. `history` has each run's best score by generation.

    `alternatives` are the most different fits that are nearly as good.
    `degenerate` says why the split into surface flow and baseflow means nothing, if it does not.
    `extensions` says why the snow store, the ET factor and a slower recession were or were not chosen.
    """

    parameters: dict[str, float]
    score: float | None = None
    on_bounds: tuple[str, ...] = ()
    history: pd.DataFrame | None = None
    alternatives: pd.DataFrame | None = None
    degenerate: str | None = None
    extensions: tuple[str, ...] = ()

    def warnings(self, title: str) -> list[str]:
        found = []
        if self.on_bounds:
            found.append(
                f"The data do not settle these parameters of {title}, which stopped on a bound: {', '.join(self.on_bounds)}."
            )
        if self.degenerate:
            found.append(f"{title}'s split of the flow is degenerate: {self.degenerate}.")
        return found


class Search:
    """Runs of the genetic algorithm on one objective. Each is kept, since choosing extensions repeats them."""

    def __init__(self, objective: Objective, generations: int, seed: int) -> None:
        self.objective, self.generations, self.seed = objective, generations, seed
        self._done: dict[tuple, Evolution] = {}

    def loss(self, space: SearchSpace, genes: np.ndarray) -> np.ndarray:
        return self.objective.of_population(space.decode(genes))

    def runs(self, space: SearchSpace, restarts: int, progress: Progress = silent) -> list[Evolution]:
        seeds = spawn_seeds(self.seed, restarts if space.free else 0)
        found = []
        for run, seed in enumerate(seeds):
            key = (run, *space.ranges.items())
            if key not in self._done:
                loss = partial(self.loss, space)
                self._done[key] = evolve(loss, len(space.free), self.generations, seed, corners=run % 2 == 1)
            found.append(self._done[key])
            progress(f"Calibrating {space.model.title}", run + 1, restarts)
        return found


def best_genes(evolutions: list[Evolution]) -> np.ndarray:
    return min(evolutions, key=lambda run: run.history[-1]).best if evolutions else np.zeros(0)


def fit_model(
    search: Search, space: SearchSpace, restarts: int, refine: bool, progress: Progress = silent
) -> ModelFit:
    """The best of `restarts` runs. With `refine`, L-BFGS-B goes on from there, and is kept if it does better."""
    objective, loss = search.objective, partial(search.loss, space)
    evolutions = search.runs(space, restarts, progress)
    genes = best_genes(evolutions)
    if refine and space.free and space.model.torch_flow:
        candidates = np.stack([genes, _refined(objective, space, genes)])
        genes = candidates[loss(candidates).argmin()]
    parameters = {name: float(value) for name, value in space.decode(genes).items()}
    best_loss = loss(genes[None])[0]
    history = [
        (run, generation, objective.score(best))
        for run, evolution in enumerate(evolutions, start=1)
        for generation, best in enumerate(evolution.history)
    ]
    return ModelFit(
        parameters,
        float(objective.score(best_loss)),
        tuple(space.on_bounds(parameters)),
        pd.DataFrame(history, columns=["run", "generation", "score"]) if history else None,
        _near_equal(objective, space, evolutions, best_loss),
    )


def _near_equal(
    objective: Objective, space: SearchSpace, evolutions: list[Evolution], best: float
) -> pd.DataFrame | None:
    """Of the candidates seen that are nearly as good as the best, those that differ most."""
    if not evolutions or space.model.contrasts is None:
        return None
    losses = np.concatenate([run.losses for run in evolutions])
    near = losses <= best + NEARLY_EQUAL * objective.loss_of_no_skill
    fits = pd.DataFrame(space.decode(np.concatenate([run.genes for run in evolutions])[near]))
    fits["score"] = objective.score(losses[near])
    picks: dict[int, str] = {}
    for what, values in space.model.contrasts(fits).items():
        if values.nunique() > 1:
            picks[values.idxmin()] = f"{space.model.title} of least {what}"
            picks[values.idxmax()] = f"{space.model.title} of most {what}"
    return fits.loc[list(picks)].set_axis(pd.Index(picks.values(), dtype="str", name="yardstick"))


def _refined(objective: Objective, space: SearchSpace, start: np.ndarray) -> np.ndarray:
    """The genes after L-BFGS-B on the log of the loss, with gradients through the model's `torch_flow`."""

    @torch.enable_grad()
    def log_loss(genes: np.ndarray) -> tuple[float, np.ndarray]:
        leaf = torch.tensor(genes, requires_grad=True)
        value = (objective.through_module(space.decode(leaf)) + 1e-30).log()
        return value.item(), torch.autograd.grad(value, leaf)[0].numpy()

    options = {"maxfun": REFINEMENT_STEPS}
    return minimize(log_loss, start, jac=True, bounds=[(0, 1)] * len(start), options=options).x
