"""`run_study`: the study from end to end."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from hydroke_torch.api._experiments import Experiments
from hydroke_torch.api.calibrate import fit_calibration, settings_for_each, split_for
from hydroke_torch.api.examine import examine_against_models
from hydroke_torch.basin.record import Basin, numeric_table, require_basin, same_river_record
from hydroke_torch.basin.split import Split
from hydroke_torch.disk.claiming import claimed
from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder, unit_table
from hydroke_torch.hooks.recurrent import CELL
from hydroke_torch.metrics import skill_table
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.models.registry import ModelOption, resolve_models
from hydroke_torch.networks import own
from hydroke_torch.networks.forecaster import Forecaster
from hydroke_torch.networks.inputs import lagged_inputs, sample_days, training_table
from hydroke_torch.networks.sequence_or_rows import as_sequence
from hydroke_torch.networks.shapes import TRIAL_DAYS
from hydroke_torch.probes.ablation import neuron_statistics
from hydroke_torch.probes.correlation import correlate
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.description import NetworkDescription
from hydroke_torch.results.examination import seed_skill
from hydroke_torch.results.settings import SHARED_WITH_NETWORKS, Settings
from hydroke_torch.results.study import Study, TrainedNetworks, record_forecaster, scored_days
from hydroke_torch.runtime import exact_inference, lending_threads, one_thread, resolve_device
from hydroke_torch.training.seeds import TrainingSetup, fit_forecaster, search_sizes
from hydroke_torch.training.train import Training

FORECASTS = ("network", "persistence", "linear")


def run_study(
    basin: Basin,
    *,
    network: str | own.Build | None = None,
    model: ModelOption = None,
    calibration: Calibration | Study | None = None,
    components: pd.DataFrame | pd.Series | None = None,
    progress: ProgressOption = None,
    checkpoints: str | Path | None = None,
    show_unit: str | None = None,
    **options: Any,
) -> Study:
    """Calibrate a water-balance model, train networks, and measure what they do with a storm.

    Args:
        basin: From `read_basin`.
        network: "mlp" (the default), "lstm", "gru" or "stores". Or your own, as a function `build(inputs, seed)` from the
            number of inputs and a seed to a new module, which takes (batch, days, inputs): see docs/own-network.md.
        model: "awbm" (the default), "gr4j", "hbv" or a `WaterBalanceModel`. Of several, as in "awbm,gr4j", the first
            is the yardstick and the others give second opinions.
        calibration: An earlier calibration of this record, or a study's, to use in place of a new one. It brings
            its periods.
        components: Measured series to judge the networks against as well, as by `Study.examine`.
        progress: True for bars, or a function of a stage's name, the steps done and the steps in all.
        checkpoints: A folder in which training is saved as it goes, and from which it resumes.
        show_unit: The unit of flow in the report and in `flows()`, such as "m3/s". By default, the basin's.
        **options: `train` and `test`, such as "1960:1972"; `hidden`, `seeds`, `paper` and the others of
            docs/reference.md. Your own network takes `layer`, `window`, `scaled` and `learning_rate`.

    Returns:
        A `Study`, with its `verdicts`, its `metrics`, and its `series` in mm/day.

    Example:
        >>> study = hk.run_study(hk.example_basin(), network="lstm", model="awbm,hbv")
        >>> study.verdicts[["component", "verdict", "effect"]]
    """
    require_basin(basin)
    basin = basin.shown_in(show_unit)
    if options.get("regional"):
        raise HydrokeError("A regional network needs many basins: use run_batch.")
    build = network if callable(network) else None
    if build is not None:
        own.check_build(build)
    options["network"] = network if build is None else own.OWN
    measured = None if components is None else numeric_table(components, "The measured series")
    folder = Path(checkpoints).expanduser() if checkpoints else None
    claim = claimed(folder, inside=True) if folder else nullcontext()
    threads = nullcontext() if build is None else lending_threads()
    with claim, threads, one_thread(), reporting(progress) as report:
        if calibration is None:
            settings, calibrations = calibrate_for_study(basin, model, options, report)
        else:
            settings, calibrations = _reuse_calibration(
                basin, calibration, options | ({"model": _names(model)} if model else {})
            )
        study = _train_and_judge(settings, build, calibrations, report, folder)
        if measured is not None:
            study = replace(study, measured=study.examine(measured, progress=report))
    for trained in study.networks.forecaster.networks:
        trained.cpu()
    return study


def _names(model: ModelOption) -> list[str]:
    return [one.name for one in resolve_models(model)]


def calibrate_for_study(
    basin: Basin, model: ModelOption, options: dict[str, Any], progress: Progress
) -> tuple[Settings, list[Calibration]]:
    """A study's settings, and each of its models fitted to the same training days."""
    models = resolve_models(model)
    for one in models:
        if not set(one.series) & set(COMPONENTS):
            raise HydrokeError(
                f"{one.title} has no series to judge a network against. Give it one of: {', '.join(COMPONENTS[:-1])}."
            )
    settings = Settings.of(options | {"model": [one.name for one in models]})
    resolve_device(settings.device)
    each = settings_for_each(models, settings.for_calibration())
    split = split_for(basin, settings, models)
    settings.input_lags(split)  # refuses an unknown input before the long work
    return settings, [fit_calibration(split, *pair, progress) for pair in zip(models, each, strict=True)]


def _reuse_calibration(
    basin: Basin, earlier: Calibration | Study, options: dict[str, Any]
) -> tuple[Settings, list[Calibration]]:
    if not isinstance(earlier, Calibration | Study):
        raise HydrokeError(f"calibration must be a Calibration or a Study, not {type(earlier).__name__}.")
    calibrations = earlier.calibrations
    first = calibrations[0]
    if not (same_river_record(basin, first.basin) and basin.latitude == first.basin.latitude):
        raise HydrokeError(
            f"The calibration belongs to another record: {first.basin!r}. Read the same files in the same way."
        )
    if first.train is None or first.test is None:
        raise HydrokeError(
            "The calibration has no training and test period to judge a network on. Calibrate with both."
        )
    inherited = asdict(first.settings) | {"train": str(first.train), "test": str(first.test)}
    inherited["model"] = tuple(one.model.name for one in calibrations)
    settings = Settings.of(
        {name: inherited[name] for name in inherited.keys() - SHARED_WITH_NETWORKS} | options
    )
    for name in inherited.keys() - SHARED_WITH_NETWORKS:
        if getattr(settings, name) != inherited[name]:
            raise HydrokeError(
                f"The calibration was made with {name}={inherited[name]!r}. Leave that option out."
            )
    resolve_device(settings.device)
    return settings, [replace(one, basin=basin) for one in calibrations]


def _train_and_judge(
    settings: Settings,
    build: own.Build | None,
    calibrations: list[Calibration],
    progress: Progress,
    checkpoints: Path | None,
) -> Study:
    split = calibrations[0].split
    assert split is not None
    setup, sizes = settings.for_training(split), None
    if build is not None:
        _try_out(build, setup, len(split.basin.table))
        setup = replace(setup, recipe=own.with_build(setup.recipe, build))
    if settings.try_hidden:
        sizes = search_sizes(split, setup, settings.try_hidden, progress)
        setup = replace(setup, hidden=(int(sizes["hidden"][sizes["chosen"]].item()),))
    forecaster, trainings = fit_forecaster(split, setup, progress, checkpoints)
    study = judge_networks(settings, calibrations, forecaster, trainings, progress)
    return replace(study, networks=replace(study.networks, size_search=sizes))


@exact_inference()
def _try_out(build: own.Build, setup: TrainingSetup, record_days: int) -> None:
    """Refuse before the training a network that could not be judged after it."""
    network = own.try_out(build, len(setup.lags), setup.window, record_days)
    weather = torch.rand(
        (setup.window or 0) + TRIAL_DAYS, len(setup.lags), generator=torch.Generator().manual_seed(0)
    )
    forward = partial(as_sequence, None)
    Recorder.of(network, weather, setup.layers or (), forward=forward, window=setup.window).run(network)


def judge_networks(
    settings: Settings,
    calibrations: list[Calibration],
    forecaster: Forecaster,
    trainings: list[Training],
    progress: Progress,
) -> Study:
    """The study of networks that are trained: their skill, the experiments, the probes and the verdicts."""
    split = calibrations[0].split
    assert split is not None and split.test is not None
    lags = forecaster.scaling.lags
    table = split.stitch(lambda basin: forecaster.scaling.record_of(basin, split.rule))
    with exact_inference():
        recorded = record_forecaster(forecaster, split)
        series = _series(split, settings, calibrations, recorded, table)
        days = scored_days(series)
        raw_inputs = lagged_inputs(table, lags)
        compared = raw_inputs.join(series.filter(COMPONENTS))
        periods = split.train, split.test
        experiments = Experiments.on_calibrations(calibrations, recorded.observed, periods)
        examination = examine_against_models(
            recorded,
            experiments.with_networks(recorded, settings.declarations, gives_mm=True),
            calibrations,
            split.basin.name,
            periods,
            days,
            alternatives={},
            laws=settings.laws,
            progress=progress,
            controls=settings.controls,
            seed=settings.seed,
            shown_inputs=raw_inputs,
            compared=compared,
        )
        networks = _describe_networks(forecaster, recorded, trainings, compared, days)
        if settings.network == own.OWN:
            description = NetworkDescription.of(recorded, takes_past_flow=settings.flow_lags > 0)
            examination = replace(examination, description=description)
    metrics = skill_table(series, [*settings.model, *FORECASTS])
    return Study(settings, tuple(calibrations), networks, series, metrics, examination)


def _series(
    split: Split,
    settings: Settings,
    calibrations: Sequence[Calibration],
    recorded: RecordedNetworks,
    table: pd.DataFrame,
) -> pd.DataFrame:
    """Every model's flow, scored on the days that they all have."""
    series = calibrations[0].series.copy()
    series.insert(3, "network", recorded.forecast())
    for position, other in enumerate(calibrations[1:], start=3):
        series.insert(position, other.model.name, other.series[other.model.name])
    series = series.join(_baselines(split, settings, table))
    scored = (series["period"] != "") & series[[*settings.model, *FORECASTS]].notna().all(axis=1)
    return series.assign(period=split.label(scored & table["ready"]))


def _baselines(split: Split, settings: Settings, table: pd.DataFrame) -> pd.DataFrame:
    """Yesterday's flow, and least squares on the network's inputs, or on those that its recipe names."""
    recipe, own_lags = settings.recipe, settings.input_lags(split)
    lags = recipe.baseline_lags or own_lags
    training = training_table(split, own_lags, recipe.has_memory)
    days = sample_days(training, lags)
    design = lagged_inputs(training, lags).loc[days].assign(intercept=1.0)
    weights = np.linalg.lstsq(design, training["flow"].loc[days])[0]
    linear = (lagged_inputs(table, lags).assign(intercept=1.0) @ weights).clip(lower=0)
    return pd.DataFrame({"persistence": table["flow"].shift(1), "linear": linear}, index=table.index)


def _describe_networks(
    forecaster: Forecaster,
    recorded: RecordedNetworks,
    trainings: list[Training],
    compared: pd.DataFrame,
    days: tuple[pd.Index, pd.Index],
) -> TrainedNetworks:
    outputs = recorded.recordings[recorded.shown].outputs
    hidden_states = {layer.replace(CELL, ""): values for layer, values in outputs.items() if CELL in layer}
    stops = [(len(run.history), run.optimizer, run.stop_reason) for run in trainings]
    histories = [run.history.assign(seed=seed) for seed, run in enumerate(trainings)]
    return TrainedNetworks(
        forecaster=forecaster,
        seeds=seed_skill(recorded, *days).join(
            pd.DataFrame(stops, columns=["epochs", "optimizer", "stop_reason"])
        ),
        history=pd.concat(histories, ignore_index=True),
        size_search=None,
        neurons=neuron_statistics(recorded, days[0]),
        training_correlations=correlate(recorded.activations(), compared.loc[days[0]]),
        hidden_states=unit_table(hidden_states, recorded.dates) if hidden_states else None,
    )
