"""Training a study's networks, one for each seed, and choosing their size."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch.basin.split import Split
from hydroke_torch.metrics import nse
from hydroke_torch.networks.calling import as_tensor
from hydroke_torch.networks.forecaster import Forecaster, Scaling
from hydroke_torch.networks.inputs import sample_days, training_table
from hydroke_torch.networks.recipe import WINDOW_DAYS, Recipe
from hydroke_torch.progress import Progress, silent
from hydroke_torch.training.central_seed import choose_central_seed
from hydroke_torch.training.store_fitting import train_store_networks
from hydroke_torch.training.train import LEARNING_RATE, Training, choose_optimizer, train_together

EPOCHS, SHORT_EPOCHS = 200, 100
"""The most epochs by default. Regularised LM stops short, since its later epochs go into fitting single floods."""
SIZE_SEARCH_SHARE = 0.75
SIZE_TOLERANCE = 0.002
FEWEST_WEIGHTS_JUDGED_ON_A_GPU = 50_000


@dataclass(frozen=True)
class TrainingSetup:
    """Which networks to build, and how to train them. `lags` are their inputs, as columns and days back."""

    recipe: Recipe
    lags: tuple[tuple[str, int], ...]
    hidden: tuple[int, ...]
    activation: str
    seeds: list[int]
    optimizer: str
    epochs: int | None
    device: str
    side_by_side: bool
    layers: tuple[str, ...] | None = None
    window: int | None = None
    learning_rate: float | None = None


def fit_forecaster(
    split: Split,
    setup: TrainingSetup,
    progress: Progress = silent,
    checkpoints: Path | None = None,
    last_day: pd.Timestamp | None = None,
) -> tuple[Forecaster, list[Training]]:
    """Train every seed on the training days, or on those up to `last_day`."""
    recipe, lags = setup.recipe, setup.lags
    table = training_table(split, lags, recipe.has_memory).loc[:last_day]
    days = sample_days(table, lags)
    if recipe.is_scaled:
        scaling = Scaling.fit(table, days, lags, dict(recipe.powers), recipe.has_memory)
    else:
        scaling = Scaling.unscaled(lags)
    scaling = replace(scaling, takes_batches=recipe.takes_batches, window=setup.window)
    inputs = scaling.inputs(table)
    networks: list[Any] = [
        recipe.build(len(lags), setup.hidden, setup.activation, seed).to(setup.device) for seed in setup.seeds
    ]
    if recipe.is_made_of_stores:
        warmed_up = scaling.record_of(split.fitting, split.rule)["ready"]
        trainings = train_store_networks(
            networks, inputs, table["flow"].where(warmed_up), setup.epochs, progress
        )
    else:
        trainings = _train(networks, inputs, scaling.targets(table), setup, progress, checkpoints)
    for network in networks:
        place_for_judging(network, setup.device)
        if recipe.tidy:
            recipe.tidy(network, as_tensor(inputs.loc[days], network))
    central = choose_central_seed(networks, scaling, table, recipe.amplified)
    return Forecaster(scaling, tuple(networks), central, setup.layers), trainings


def place_for_judging(network: nn.Module, device: str) -> nn.Module:
    """Move a large network to `device`, and a small one to the CPU: judging is thousands of short runs."""
    is_large = sum(weight.numel() for weight in network.parameters()) >= FEWEST_WEIGHTS_JUDGED_ON_A_GPU
    return network.to(device if is_large else "cpu")


def _train(
    networks: list[nn.Module],
    inputs: pd.DataFrame,
    targets: pd.Series,
    setup: TrainingSetup,
    progress: Progress,
    checkpoints: Path | None,
) -> list[Training]:
    recipe, seeds = setup.recipe, setup.seeds
    optimizer = choose_optimizer(networks[0], recipe.optimizer or setup.optimizer)
    by_lm = optimizer == "lm"
    usual_epochs = SHORT_EPOCHS if by_lm and recipe.regularised else EPOCHS
    options: dict[str, Any] = {"optimizer": optimizer, "epochs": setup.epochs or usual_epochs}
    if by_lm:  # it holds no days out, since it needs the few floods that there are
        options |= {"validation": 0, "bayesian": recipe.regularised}
    if recipe.takes_batches:
        options |= {
            "window": setup.window or WINDOW_DAYS,
            "learning_rate": setup.learning_rate or LEARNING_RATE,
        }
    too_large_to_stack = by_lm and choose_optimizer(networks[0]) != "lm"
    at_once = len(seeds) if setup.side_by_side and not too_large_to_stack else 1
    trainings: list[Training] = []
    progress("Training networks", 0, len(seeds))
    for first in range(0, len(seeds), at_once):
        group = slice(first, first + at_once)
        checkpoint = checkpoints / f"seed{first}.pt" if checkpoints else None
        trainings += train_together(
            networks[group], inputs, targets, seeds=seeds[group], checkpoint=checkpoint, **options
        )
        progress("Training networks", len(trainings), len(seeds))
    return trainings


def search_sizes(
    split: Split, setup: TrainingSetup, candidates: tuple[int, ...], progress: Progress
) -> pd.DataFrame:
    """Fit each hidden size on the first 75% of the training days, and score it on the rest.

    The smallest size within 0.002 NSE of the best is `chosen`.
    """
    table = training_table(split, setup.lags, setup.recipe.has_memory)
    days = sample_days(table, setup.lags)
    cut = int(SIZE_SEARCH_SHARE * len(days))
    sizes, scores = sorted(set(candidates)), []
    for size in sizes:
        forecaster, _ = fit_forecaster(split, replace(setup, hidden=(size,)), last_day=days[cut - 1])
        predicted = forecaster.scaling.predict(forecaster.network, forecaster.scaling.inputs(table))
        scores.append(nse(observed=table["flow"].loc[days[cut:]], simulated=predicted))
        progress("Trying hidden sizes", len(scores), len(sizes))
    good_enough = max(scores) - SIZE_TOLERANCE
    chosen = next(size for size, score in zip(sizes, scores, strict=True) if not score < good_enough)
    return pd.DataFrame({"hidden": sizes, "validation_nse": scores, "chosen": np.equal(sizes, chosen)})
