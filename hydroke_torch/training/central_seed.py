"""The central seed: the one network of a study whose flow and units are shown."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch.networks.forecaster import Scaling
from hydroke_torch.networks.inputs import sample_days

AMPLIFIED = 1.5
"""The factor on rain and flow that makes larger floods, on which MLPs that agree on the training days part ways."""


def central_seed(predictions: pd.DataFrame) -> int:
    """The column that is nearest the columns' median, by its mean squared distance.

    It is not the best fit, which is often the overfitted one. Two seeds always tie, and rounding must not decide.
    """
    distances = (predictions.sub(predictions.median(axis=1), axis=0) ** 2).mean()
    return int(np.isclose(distances, distances.min(), rtol=1e-9, atol=0).argmax())


def choose_central_seed(
    networks: Iterable[nn.Module], scaling: Scaling, training: pd.DataFrame, amplified: bool
) -> int:
    """The `central_seed` of the networks' flows on the `training` table, and if `amplified` on its larger floods."""
    tables = [training]
    if amplified:
        tables.append(training.assign(**AMPLIFIED * training[["rain", "flow"]]))
    cases, days = [scaling.inputs(table) for table in tables], sample_days(training, scaling.lags)
    flows = [
        np.concatenate([scaling.predict(network, case).loc[days] for case in cases]) for network in networks
    ]
    return central_seed(pd.DataFrame(np.transpose(flows)))
