"""Has a neural network really learned a river's physics?

Names are imported on first use, so that reading a file does not wait for torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0.dev0"

_HOMES = {
    "HydrokeError": "errors",
    "Basin": "data.basin",
    "lagged_inputs": "data.samples",
    "thornthwaite": "data.evaporation",
    "wet_day_et": "data.evaporation",
    "skill": "metrics",
    "read_basin": "readers.basin",
    "example_basin": "readers.basin",
    "fetch_basin": "fetch.download",
    "stations_near": "fetch.download",
    "AWBM": "models.awbm.module",
    "AWBMState": "models.awbm.module",
    "MLP": "networks.mlp",
    "LSTM": "networks.lstm",
    "LevenbergMarquardt": "networks.levenberg_marquardt",
    "train": "networks.training",
    "train_together": "networks.training",
    "record": "instrument.hooks",
    "correlate": "analysis.correlation",
    "filter_baseflow": "analysis.baseflow_filter",
    "examine": "study.examining",
    "Examination": "study.examination",
    "calibrate": "study.calibrating",
    "run_study": "study.pipeline",
    "Calibration": "study.calibration",
    "Study": "study.result",
    "load_study": "saving",
    "run_batch": "batch.runner",
    "Batch": "batch.runner",
    "figures": "report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
