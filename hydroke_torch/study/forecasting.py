"""The network's half of the study: its inputs, its seeds, its size, and the baselines beside it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch.data.basin import Basin
from hydroke_torch.data.forcing import ForcingRule
from hydroke_torch.data.samples import Lags, lagged_inputs
from hydroke_torch.data.split import Split
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.metrics import nse
from hydroke_torch.networks.forecaster import Forecaster, Scaling, central_seed
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.mlp import MLP
from hydroke_torch.networks.running import as_tensor
from hydroke_torch.networks.training import Training, choose_optimizer, train_together
from hydroke_torch.progress import Progress, silent
from hydroke_torch.runtime import spawn_seeds
from hydroke_torch.study.settings import Settings

POWERS = {"mlp": {"flow": 0.5, "rain": 0.75}, "lstm": {"flow": 0.5}}
"""They tame the largest events, on which a small network otherwise overfits."""
EPOCHS, SHORT_EPOCHS = 200, 100
"""Regularised LM stops short, since its later epochs go into fitting single floods."""
AMPLIFIED = 1.5
"""MLPs that agree on the training days part on larger floods, so the central one is central on those too."""
FEWEST_SAMPLES = 60
SIZE_SEARCH_SHARE = 0.75
SIZE_TOLERANCE = 0.002


def input_lags(settings: Settings, table: pd.DataFrame) -> tuple[tuple[str, int], ...]:
    weather = [name for name in ("et", "temperature") if settings.weather_only and name in table]
    weather = [name for name in weather if table[name].count() >= 0.99 * table["et"].count()]
    return (
        *(("rain", lag) for lag in range(settings.rain_lags)),
        *(("flow", lag + 1) for lag in range(settings.flow_lags)),
        *((name, 0) for name in dict.fromkeys([*weather, *settings.extra_inputs])),
    )


def network_record(basin: Basin, rule: ForcingRule, settings: Settings) -> pd.DataFrame:
    """What the network's inputs are taken from, and `ready`: False where its forecast may not be scored."""
    if settings.network != "lstm":
        return rule.inputs(basin, filled=False).assign(ready=True)
    rule = rule.including(settings.extra_inputs)
    return rule.inputs(basin, filled=True).assign(ready=rule.apply(basin)["scored"])


def training_table(split: Split, settings: Settings) -> pd.DataFrame:
    """The weather up to the end of training, without the test period, and flow on training days alone."""
    for name in settings.extra_inputs:
        require_choice("extra input", name, [*split.basin.table.columns.drop(["rain", "flow"]), "et"])
    table = network_record(split.fitting, split.rule, settings).loc[: split.train.last]
    return table.assign(flow=table["flow"].where(split.train.covers(table.index)))


def sample_days(table: pd.DataFrame, lags: Lags) -> pd.Index:
    days = lagged_inputs(table, lags).index.intersection(table["flow"].dropna().index)
    if len(days) < FEWEST_SAMPLES:
        raise HydrokeError(
            f"Only {len(days)} training days have flow and every input; {FEWEST_SAMPLES} are needed."
        )
    return days


def _network(settings: Settings, inputs: int, seed: int) -> nn.Module:
    if settings.network == "lstm":
        return LSTM(inputs, *settings.hidden, seed=seed).to(settings.device)
    return MLP(inputs, *settings.hidden, 1, activation=settings.activation, seed=seed).to(settings.device)


def fit_forecaster(
    table: pd.DataFrame, settings: Settings, progress: Progress = silent, checkpoints: Path | None = None
) -> tuple[Forecaster, list[Training]]:
    """Train every seed on `table`, which has flow on training days only."""
    lags = input_lags(settings, table)
    days = sample_days(table, lags)
    scaling = Scaling.fit(table, days, lags, {} if settings.paper else POWERS[settings.network])
    inputs, targets = scaling.inputs(table), scaling.targets(table)
    seeds = spawn_seeds(settings.seed, settings.seeds)
    networks = [_network(settings, len(lags), seed) for seed in seeds]
    optimizer = choose_optimizer(networks[0], "lm" if settings.paper else settings.optimizer)
    epochs = settings.epochs or (SHORT_EPOCHS if optimizer == "lm" and not settings.paper else EPOCHS)
    # LM holds no days out: it needs the few floods that there are.
    options: dict[str, Any] = {"validation": 0, "bayesian": not settings.paper} if optimizer == "lm" else {}
    too_large_to_stack = optimizer == "lm" and choose_optimizer(networks[0]) != "lm"
    together = len(seeds) if settings.in_batches and not too_large_to_stack else 1
    trainings = []
    for first in range(0, len(seeds), together):
        group = slice(first, first + together)
        checkpoint = checkpoints and checkpoints / f"seed{first}.pt"
        trainings += train_together(
            networks[group],
            inputs,
            targets,
            seeds=seeds[group],
            optimizer=optimizer,
            epochs=epochs,
            checkpoint=checkpoint,
            **options,
        )
        progress("Training networks", len(trainings), len(seeds))
    for network in networks:
        if isinstance(network, MLP):
            network.canonicalise(as_tensor(inputs.loc[days], network))
    cases = [inputs]
    if settings.network == "mlp":
        cases.append(scaling.inputs(table.assign(**AMPLIFIED * table[["rain", "flow"]])))
    flows = [pd.concat(scaling.predict(one, case).loc[days] for case in cases).to_numpy() for one in networks]
    return Forecaster(scaling, tuple(networks), central_seed(pd.DataFrame(np.transpose(flows)))), trainings


def search_sizes(table: pd.DataFrame, settings: Settings, progress: Progress) -> pd.DataFrame:
    """Fit each size on the first 75% of the training days and score it on the rest.

    The smallest size within 0.002 NSE of the best is `chosen`.
    """
    days = sample_days(table, input_lags(settings, table))
    cut = int(SIZE_SEARCH_SHARE * len(days))
    sizes, scores = sorted(set(settings.try_hidden)), []
    for size in sizes:
        forecaster, _ = fit_forecaster(table.loc[: days[cut - 1]], replace(settings, hidden=(size,)))
        predicted = forecaster.scaling.predict(forecaster.network, forecaster.scaling.inputs(table))
        scores.append(nse(observed=table["flow"].loc[days[cut:]], simulated=predicted))
        progress("Trying hidden sizes", len(scores), len(sizes))
    chosen = sizes[int(np.argmax(np.array(scores) >= max(scores) - SIZE_TOLERANCE))]
    return pd.DataFrame({"hidden": sizes, "validation_nse": scores, "chosen": np.equal(sizes, chosen)})


def baselines(training: pd.DataFrame, table: pd.DataFrame, lags: Lags) -> pd.DataFrame:
    """Yesterday's flow, and least squares on `lags`."""
    days = sample_days(training, lags)
    design = lagged_inputs(training, lags).loc[days].assign(intercept=1.0)
    weights = np.linalg.lstsq(design, training["flow"].loc[days])[0]
    linear = (lagged_inputs(table, lags).assign(intercept=1.0) @ weights).clip(lower=0)
    return pd.DataFrame({"persistence": table["flow"].shift(1), "linear": linear}, index=table.index)
