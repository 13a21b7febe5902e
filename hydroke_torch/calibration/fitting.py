"""Fitting AWBM: several runs of the genetic algorithm, then gradient refinement."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize

from hydroke_torch.calibration.genetic import Evolution, evolve
from hydroke_torch.calibration.objective import Objective
from hydroke_torch.models.awbm.parameters import SearchSpace
from hydroke_torch.progress import Progress, silent
from hydroke_torch.runtime import spawn_seeds

REFINEMENT_STEPS = 40
NEARLY_EQUAL = 0.01
"""In NSE or KGE."""


@dataclass(frozen=True, eq=False)
class ModelFit:
    """The best parameters seen and their score. `history` has each run's best score by generation.

    `alternatives` are the most different fits that are nearly as good.
    `degenerate` says why the split into surface flow and baseflow means nothing, if it does not.
    `extensions` says why the snow store and the ET factor were or were not chosen.
    """

    parameters: dict[str, float]
    score: float | None = None
    on_bounds: tuple[str, ...] = ()
    history: pd.DataFrame | None = None
    alternatives: pd.DataFrame | None = None
    degenerate: str | None = None
    extensions: tuple[str, ...] = ()

    def warnings(self) -> list[str]:
        found = []
        if self.on_bounds:
            found.append(f"On a bound of its range, so not settled by the data: {', '.join(self.on_bounds)}.")
        if self.degenerate:
            found.append(f"AWBM's split of the flow is degenerate: {self.degenerate}.")
        return found


def fit_awbm(
    objective: Objective,
    space: SearchSpace,
    *,
    generations: int,
    restarts: int,
    refine: bool,
    seed: int,
    progress: Progress = silent,
) -> ModelFit:
    def loss(genes: np.ndarray) -> np.ndarray:
        return objective.of_population(space.decode(genes))

    evolutions = []
    for run, run_seed in enumerate(spawn_seeds(seed, restarts if space.free else 0)):
        evolutions.append(evolve(loss, len(space.free), generations, run_seed, corners=run % 2 == 1))
        progress("Calibrating AWBM", run + 1, restarts)
    genes = min(evolutions, key=lambda run: run.history[-1]).best if evolutions else np.zeros(0)
    if refine and space.free:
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
        _near_equal(objective, space, evolutions, best_loss) if evolutions else None,
    )


def _near_equal(
    objective: Objective, space: SearchSpace, evolutions: list[Evolution], best: float
) -> pd.DataFrame:
    """Of the candidates seen that are nearly as good as the best, the extremes of baseflow and of storage."""
    losses = np.concatenate([run.losses for run in evolutions])
    near = losses <= best + NEARLY_EQUAL * objective.loss_of_no_skill
    fits = pd.DataFrame(space.decode(np.concatenate([run.genes for run in evolutions])[near]))
    fits["score"] = objective.score(losses[near])
    fits = fits[
        fits.bfi.between(0.1, 0.9) & (1 - fits.k_surface >= 3 * (1 - fits.k_base))
    ]  # two distinct stores
    storage = fits.a1 * fits.c1 + fits.a2 * fits.c2 + (1 - fits.a1 - fits.a2) * fits.c3
    picks: dict[int, str] = {}
    for what, values in (("baseflow", fits.bfi), ("soil storage", storage)):
        if values.nunique() > 1:
            picks |= {values.idxmin(): f"AWBM of least {what}", values.idxmax(): f"AWBM of most {what}"}
    return fits.loc[list(picks)].set_axis(pd.Index(picks.values(), dtype="str", name="yardstick"))


def _refined(objective: Objective, space: SearchSpace, start: np.ndarray) -> np.ndarray:
    """L-BFGS-B on the genes, with gradients through the module."""

    @torch.enable_grad()
    def log_loss(genes: np.ndarray) -> tuple[float, np.ndarray]:
        leaf = torch.tensor(genes, device=objective.device, requires_grad=True)
        value = (objective.through_module(space.decode(leaf)) + 1e-30).log()
        return value.item(), torch.autograd.grad(value, leaf)[0].cpu().numpy()

    options = {"maxfun": REFINEMENT_STEPS}
    return minimize(log_loss, start, jac=True, bounds=[(0, 1)] * len(start), options=options).x
