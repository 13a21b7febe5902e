"""The network's half of the study: its inputs, its seeds, its size, and the baselines beside it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch.data.basin import Basin, runs
from hydroke_torch.data.forcing import LONGEST_FILL_DAYS, ForcingRule, covers
from hydroke_torch.data.samples import Lags, lagged_inputs
from hydroke_torch.data.split import Split
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.metrics import nse
from hydroke_torch.networks.forecaster import Forecaster, Scaling, central_seed
from hydroke_torch.networks.running import as_tensor
from hydroke_torch.networks.training import Training, choose_optimizer, train_together
from hydroke_torch.progress import Progress, silent
from hydroke_torch.runtime import spawn_seeds
from hydroke_torch.study.settings import Settings

EPOCHS, SHORT_EPOCHS = 200, 100
"""Regularised LM stops short, since its later epochs go into fitting single floods."""
AMPLIFIED = 1.5
"""MLPs that agree on the training days part on larger floods, so the central one is central on those too."""
FEWEST_SAMPLES = 60
SIZE_SEARCH_SHARE = 0.75
SIZE_TOLERANCE = 0.002
FEWEST_WEIGHTS_JUDGED_ON_A_GPU = 50_000


def input_lags(split: Split, settings: Settings) -> tuple[tuple[str, int], ...]:
    """The inputs follow from their own options alone, whatever the kind of network."""
    for name in settings.extra_inputs:
        require_choice("extra input", name, [*split.basin.table.columns.drop(["rain", "flow"]), "et"])
    weather = ["et"] * settings.weather_only
    if settings.weather_only and covers(split.basin, "temperature", split.rule.columns):
        weather.append("temperature")
    return (
        *(("rain", lag) for lag in range(settings.rain_lags)),
        *(("flow", lag + 1) for lag in range(settings.flow_lags)),
        *((name, 0) for name in dict.fromkeys([*weather, *settings.extra_inputs])),
    )


def _rule_for(rule: ForcingRule, lags: Lags) -> ForcingRule:
    return rule.including(column for column, _ in lags if column != "flow")


def _record(basin: Basin, rule: ForcingRule, lags: Lags, has_memory: bool) -> pd.DataFrame:
    """What a network's inputs are taken from. One with memory needs every day, so its weather is filled."""
    return (
        _rule_for(rule, lags).inputs(basin, filled=True) if has_memory else rule.inputs(basin, filled=False)
    )


def network_record(basin: Basin, rule: ForcingRule, scaling: Scaling) -> pd.DataFrame:
    """The same, with `ready`: False where an input was filled, and while a memory warms up after a break."""
    table = _record(basin, rule, scaling.lags, scaling.has_memory)
    if not scaling.has_memory:
        return table.assign(ready=True)
    ready = _rule_for(rule, scaling.lags).apply(basin)["scored"]
    flow_lags = [lag for column, lag in scaling.lags if column == "flow"]
    for lag in flow_lags:
        ready &= table["flow"].shift(lag).notna()
    for start, stop in runs(table["flow"].isna().to_numpy()) if flow_lags else ():
        if stop - start > LONGEST_FILL_DAYS:
            ready.iloc[stop : stop + rule.warmup_days] = False
    return table.assign(ready=ready)


def training_table(split: Split, settings: Settings) -> pd.DataFrame:
    """The weather up to the end of training, without the test period, and flow on training days alone."""
    table = _record(split.fitting, split.rule, input_lags(split, settings), settings.recipe.has_memory)
    table = table.loc[: split.train.last]
    return table.assign(flow=table["flow"].where(split.train.covers(table.index)))


def sample_days(table: pd.DataFrame, lags: Lags) -> pd.Index:
    days = lagged_inputs(table, lags).index.intersection(table["flow"].dropna().index)
    if len(days) < FEWEST_SAMPLES:
        raise HydrokeError(
            f"Only {len(days)} training days have flow and every input; {FEWEST_SAMPLES} are needed."
        )
    return days


def fit_forecaster(
    split: Split,
    settings: Settings,
    progress: Progress = silent,
    checkpoints: Path | None = None,
    last_day: pd.Timestamp | None = None,
) -> tuple[Forecaster, list[Training]]:
    """Train every seed on the training days, or on those up to `last_day`."""
    recipe, lags = settings.recipe, input_lags(split, settings)
    table = training_table(split, settings).loc[:last_day]
    days = sample_days(table, lags)
    scaling = Scaling.fit(table, days, lags, dict(recipe.powers), recipe.has_memory)
    inputs = scaling.inputs(table)
    seeds = spawn_seeds(settings.seed, settings.seeds)
    networks = [recipe.build(len(lags), settings.hidden, settings.activation, seed) for seed in seeds]
    networks = [network.to(settings.device) for network in networks]
    trainings = _train(networks, inputs, scaling.targets(table), seeds, settings, progress, checkpoints)
    for network in networks:
        place_for_judging(network, settings.device)
        if recipe.tidy:
            recipe.tidy(network, as_tensor(inputs.loc[days], network))
    cases = [inputs]
    if recipe.amplified:
        cases.append(scaling.inputs(table.assign(**AMPLIFIED * table[["rain", "flow"]])))
    central = central_network(networks, scaling, cases, days)
    return Forecaster(scaling, tuple(networks), central), trainings


def place_for_judging(network: nn.Module, device: str) -> nn.Module:
    """Judging is thousands of short runs, so only a large network gains by a GPU."""
    is_large = sum(weight.numel() for weight in network.parameters()) >= FEWEST_WEIGHTS_JUDGED_ON_A_GPU
    return network.to(device if is_large else "cpu")


def _train(
    networks: list[nn.Module],
    inputs: pd.DataFrame,
    targets: pd.Series,
    seeds: list[int],
    settings: Settings,
    progress: Progress,
    checkpoints: Path | None,
) -> list[Training]:
    recipe = settings.recipe
    optimizer = choose_optimizer(networks[0], recipe.optimizer or settings.optimizer)
    by_lm = optimizer == "lm"
    options: dict[str, Any] = {
        "optimizer": optimizer,
        "epochs": settings.epochs or (SHORT_EPOCHS if by_lm and recipe.regularised else EPOCHS),
    }
    if by_lm:  # it holds no days out, since it needs the few floods that there are
        options |= {"validation": 0, "bayesian": recipe.regularised}
    too_large_to_stack = by_lm and choose_optimizer(networks[0]) != "lm"
    together = len(seeds) if settings.in_batches and not too_large_to_stack else 1
    trainings: list[Training] = []
    for first in range(0, len(seeds), together):
        group, checkpoint = slice(first, first + together), checkpoints and checkpoints / f"seed{first}.pt"
        trainings += train_together(
            networks[group], inputs, targets, seeds=seeds[group], checkpoint=checkpoint, **options
        )
        progress("Training networks", len(trainings), len(seeds))
    return trainings


def central_network(
    networks: Iterable[nn.Module], scaling: Scaling, cases: list[pd.DataFrame], days: pd.Index
) -> int:
    flows = [
        np.concatenate([scaling.predict(network, case).loc[days] for case in cases]) for network in networks
    ]
    return central_seed(pd.DataFrame(np.transpose(flows)))


def search_sizes(split: Split, settings: Settings, progress: Progress) -> pd.DataFrame:
    """Fit each size on the first 75% of the training days and score it on the rest.

    The smallest size within 0.002 NSE of the best is `chosen`.
    """
    table = training_table(split, settings)
    days = sample_days(table, input_lags(split, settings))
    cut = int(SIZE_SEARCH_SHARE * len(days))
    sizes, scores = sorted(set(settings.try_hidden)), []
    for size in sizes:
        forecaster, _ = fit_forecaster(split, replace(settings, hidden=(size,)), last_day=days[cut - 1])
        predicted = forecaster.scaling.predict(forecaster.network, forecaster.scaling.inputs(table))
        scores.append(nse(observed=table["flow"].loc[days[cut:]], simulated=predicted))
        progress("Trying hidden sizes", len(scores), len(sizes))
    chosen = sizes[int(np.argmax(np.array(scores) >= max(scores) - SIZE_TOLERANCE))]
    return pd.DataFrame({"hidden": sizes, "validation_nse": scores, "chosen": np.equal(sizes, chosen)})


def baselines(split: Split, settings: Settings, record: pd.DataFrame) -> pd.DataFrame:
    """Yesterday's flow, and least squares on the network's inputs, or on those that its recipe names."""
    lags = settings.recipe.baseline_lags or input_lags(split, settings)
    training = training_table(split, settings)
    days = sample_days(training, lags)
    design = lagged_inputs(training, lags).loc[days].assign(intercept=1.0)
    weights = np.linalg.lstsq(design, training["flow"].loc[days])[0]
    linear = (lagged_inputs(record, lags).assign(intercept=1.0) @ weights).clip(lower=0)
    return pd.DataFrame({"persistence": record["flow"].shift(1), "linear": linear}, index=record.index)
