"""The study from end to end."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from hydroke_torch.analysis.ablation import neuron_statistics
from hydroke_torch.analysis.correlation import correlate
from hydroke_torch.analysis.judging import Effort
from hydroke_torch.analysis.subject import Subject
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.samples import PAPER_LAGS, input_name, lagged_inputs
from hydroke_torch.instrument.hooks import record
from hydroke_torch.metrics import nse, skill_table
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.networks.training import Training
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.runtime import one_thread
from hydroke_torch.study.calibrating import fit_calibration, split_for
from hydroke_torch.study.forecasting import (
    baselines,
    fit_forecaster,
    input_lags,
    network_record,
    search_sizes,
    training_table,
)
from hydroke_torch.study.result import Study, TrainedNetworks, scored_days, subject_of
from hydroke_torch.study.settings import Settings
from hydroke_torch.study.trials import numeric_table, run_trial, trial_against_model

MODELS = ("awbm", "network", "persistence", "linear")
_WEATHER_TOO = {"tmax": "weather", "tmin": "weather"}


def run_study(
    basin: Basin,
    *,
    components: pd.DataFrame | pd.Series | None = None,
    progress: ProgressOption = None,
    checkpoints: str | Path | None = None,
    **options: Any,
) -> Study:
    """Calibrate AWBM, train the networks, and compare the two. `options` are the fields of `Settings`.

    The networks are also judged against the measured series in `components`, as by `Study.examine`.
    Training is saved in the folder `checkpoints` as it goes, and resumes from there.
    """
    settings = Settings.of(options)
    measured = None if components is None else numeric_table(components, "The measured series")
    with one_thread(), reporting(progress) as report:
        study = _run(basin, settings, report, Path(checkpoints) if checkpoints else None)
        if measured is not None:
            study = replace(study, measured=study.examine(measured, progress=report))
    for network in study.networks.forecaster.networks:
        network.cpu()
    return study


def _run(basin: Basin, settings: Settings, progress: Progress, checkpoints: Path | None) -> Study:
    split = split_for(basin, settings)
    training = training_table(split, settings)
    lags = input_lags(settings, training)
    calibration = fit_calibration(split, settings.for_calibration(), progress)

    sizes = search_sizes(training, settings, progress) if settings.try_hidden else None
    hidden = settings.hidden if sizes is None else (int(sizes["hidden"][sizes["chosen"]].item()),)
    forecaster, trainings = fit_forecaster(training, replace(settings, hidden=hidden), progress, checkpoints)

    recurrent = settings.network == "lstm"
    table = split.stitch(lambda basin: network_record(basin, split.rule, settings))
    with torch.no_grad():
        subject = subject_of(forecaster, split, settings)
        assert subject.recorder is not None
        series = calibration.series.copy()
        series.insert(3, "network", pd.Series(subject.trained[subject.shown].forecast, subject.dates))
        series = series.join(baselines(training, table, PAPER_LAGS if recurrent else lags))
        series["period"] = split.label(
            (series["period"] != "") & table["ready"] & series[list(MODELS)].notna().all(axis=1)
        )
        train_days, test_days = scored_days(series)

        raw_inputs = lagged_inputs(table, lags)
        compared = raw_inputs.join(series.filter(COMPONENTS))
        declarations = {
            input_name(name, 0): (kind, 0) for name, kind in (_WEATHER_TOO | settings.declare).items()
        }
        trial = trial_against_model(
            subject, calibration, (train_days, test_days), declarations, None, raw_inputs
        )
        effort = Effort(settings.controls, seed=settings.seed)
        examination = run_trial(
            subject, trial, effort, basin.name, (split.train, split.test), progress, compared
        )
        networks = TrainedNetworks(
            forecaster=forecaster,
            seeds=_seed_table(subject, trainings, train_days, test_days),
            history=pd.concat(
                [run.history.assign(seed=n) for n, run in enumerate(trainings)], ignore_index=True
            ),
            size_search=sizes,
            neurons=neuron_statistics(forecaster.network, subject.recorder, train_days),
            training_correlations=correlate(examination.activations, compared.loc[train_days]),
            hidden_states=record(forecaster.network, subject.inputs, "lstm") if recurrent else None,
        )
    return Study(settings, calibration, networks, series, skill_table(series, MODELS), examination)


def _seed_table(subject: Subject, trainings: list[Training], train: pd.Index, test: pd.Index) -> pd.DataFrame:
    assert subject.observed is not None
    rows = []
    for seed, (network, training) in enumerate(zip(subject.trained, trainings, strict=True)):
        flow = pd.Series(network.forecast, subject.dates)
        rows.append(
            {
                "seed": seed,
                "central": seed == subject.shown,
                "train_nse": nse(observed=subject.observed[train], simulated=flow),
                "test_nse": nse(observed=subject.observed[test], simulated=flow),
                "epochs": len(training.history),
                "optimizer": training.optimizer,
                "stop_reason": training.stop_reason,
            }
        )
    return pd.DataFrame(rows)
