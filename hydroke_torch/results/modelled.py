"""The results that have a river's flow and its skill, and the tables that an examination may lack."""

import pandas as pd

from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.study import Study

Modelled = Calibration | Study | Examination
Judged = Study | Examination


def examination_in(run: Judged) -> Examination:
    return run.examination if isinstance(run, Study) else run


def series_of(run: Modelled) -> pd.DataFrame:
    """Of a result that is known to have them."""
    assert run.series is not None
    return run.series


def metrics_of(run: Modelled) -> pd.DataFrame:
    """It is empty where nothing was scored."""
    return pd.DataFrame() if run.metrics is None else run.metrics
