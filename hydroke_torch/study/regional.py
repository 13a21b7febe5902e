"""One basin's study of networks that were trained on many."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from hydroke_torch.data.basin import Basin
from hydroke_torch.networks.forecaster import Forecaster, Scaling
from hydroke_torch.networks.regional import Arrays, weights_for_basin
from hydroke_torch.networks.training import Training
from hydroke_torch.progress import silent
from hydroke_torch.runtime import one_thread
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.forecasting import central_network, place_for_judging, sample_days, training_table
from hydroke_torch.study.pipeline import calibrated, judged
from hydroke_torch.study.result import Study
from hydroke_torch.study.settings import Settings


@dataclass(frozen=True, eq=False)
class Share:
    """The regional `arrays`, and what makes them one basin's networks."""

    arrays: Arrays
    constants: Mapping[str, float]
    scaling: Scaling
    description: str

    def networks(self, settings: Settings) -> Sequence:
        each = weights_for_basin(self.arrays, list(self.constants.values()))
        sizes = (len(self.scaling.lags), *settings.hidden, 1)
        return [
            place_for_judging(settings.recipe.restored(sizes, settings.activation, one), settings.device)
            for one in each
        ]


def regional_study(basin: Basin, settings: Settings, share: Share) -> Study:
    with one_thread():
        _, calibrations = calibrated(basin, settings.model, asdict(settings), silent)
        return share_judged(settings, calibrations, share)


def share_judged(settings: Settings, calibrations: list[Calibration], share: Share) -> Study:
    split, networks, scaling = calibrations[0].split, share.networks(settings), share.scaling
    assert split is not None
    table = training_table(split, settings)
    central = central_network(networks, scaling, [scaling.inputs(table)], sample_days(table, scaling.lags))
    trainings = [_training(losses) for losses in share.arrays["losses"]]
    study = judged(settings, calibrations, Forecaster(scaling, tuple(networks), central), trainings, silent)
    return replace(study, networks=replace(study.networks, region=share.description))


def _training(losses: np.ndarray) -> Training:
    history = pd.DataFrame({"epoch": np.arange(1, len(losses) + 1), "loss": losses})
    return Training("adam", history, "finished its cycle", len(losses))
