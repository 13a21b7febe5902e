"""A run's config.yml, of this release of neuralhydrology or an older one, checked for what cannot be judged."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuralhydrology.utils.config import Config
from ruamel.yaml import YAML, YAMLError

from hydroke_torch.errors import HydrokeError

MODELS = ("cudalstm", "embcudalstm", "customlstm", "ealstm", "gru", "mclstm")
HEADS = ("regression", "gmm", "cmal", "umal")
DAILY = ("1D", "D", "24h", "24H")

_RENAMED = {
    "camels_attributes": "static_attributes",
    "clip_target_to_zero": "clip_targets_to_zero",
    "static_inputs": "evolving_attributes",
    "target_variable": "target_variables",
}
_WITHOUT_EFFECT = (
    *("cache_data", "h5_file", "scaler_file", "train_data_file", "experiment_name"),
    *("logger_type", "wandb_project", "package_version", "commit_hash", "dev_mode"),
)
"""Keys of caches and logs, which cannot change what trained weights forecast."""
_OLD_EMBEDDING = ("embedding_hiddens", "embedding_activation", "embedding_dropout")
_PICKLED = ("additional_feature_files", "per_basin_train_periods_file")
_NOT_COVERED = (
    *("autoregressive_inputs", "evolving_attributes", "forecast_inputs", "hindcast_inputs"),
    *("nan_handling_method", "random_holdout_from_dynamic_features", "timestep_counter"),
)
_NEEDED = ("model", "dataset", "hidden_size", "seq_length", "dynamic_inputs", "target_variables")
_NEEDED_BY = {
    "gmm": ("n_distributions",),
    "cmal": ("n_distributions",),
    "umal": ("tau_down", "tau_up"),
    "truncate": ("negative_sample_max_retries",),
    "mclstm": ("mass_inputs", "batch_size"),
    "camels_us": ("forcings",),
}


def read_keys(folder: Path) -> dict[str, Any]:
    """The keys of a run's config.yml that have a value, under today's names."""
    path = folder / "config.yml"
    if not path.is_file():
        raise HydrokeError(f"{folder} is not a neuralhydrology run: it has no config.yml.")
    try:
        written = YAML(typ="safe").load(path)
    except (YAMLError, ValueError) as error:
        raise HydrokeError(f"{path} is not plain YAML: {error}") from None
    if not written or not isinstance(written, dict):
        raise HydrokeError(f"{path} holds no settings. Copy it again from where the run was trained.")
    keys = {str(key): value for key, value in written.items() if value not in (None, "None", [], {})}
    for old, new in _RENAMED.items():
        if old in keys:
            keys.setdefault(new, keys.pop(old))
    return keys


def checked_config(folder: Path, keys: Mapping[str, Any]) -> Any:
    """neuralhydrology's `Config` of a daily run that can be judged. It has no periods yet."""
    _check_covered(folder, keys)
    _check_known(folder, keys)
    kept = {
        key: value
        for key, value in _at_a_daily_step(keys).items()
        if key not in _WITHOUT_EFFECT and not key.endswith(("_date", "_periods_file"))
    }
    for key in ("dynamic_inputs", "target_variables"):
        kept[key] = [kept[key]] if isinstance(kept[key], str) else kept[key]
    # The loss only decides what else the data set computes.
    kept |= {"model": str(kept["model"]).lower(), "predict_last_n": 1, "loss": "MSE"}
    try:
        return Config(kept, dev_mode=True)
    except (ValueError, TypeError) as error:
        raise HydrokeError(f"neuralhydrology cannot read {folder / 'config.yml'}: {error}") from None


def not_daily(cause: str) -> HydrokeError:
    return HydrokeError(f"{cause}, and only daily runs can be judged.")


def _check_covered(folder: Path, keys: Mapping[str, Any]) -> None:
    choices = [str(keys.get(key)).lower() for key in ("model", "head", "dataset", "negative_sample_handling")]
    model, head = choices[:2]
    if "model" in keys and model not in MODELS:
        raise HydrokeError(
            f"The model {model} is not covered, only {', '.join(MODELS)}. Use hk.examine_basins."
        )
    needed = [*_NEEDED, *(key for choice in choices for key in _NEEDED_BY.get(choice, ()))]
    if model != "mclstm":
        needed.append("head")
    if missing := [key for key in needed if key not in keys]:
        raise HydrokeError(
            f"{folder / 'config.yml'} lacks {', '.join(missing)}. It must be the one that training wrote into the run."
        )
    if model != "mclstm" and head not in HEADS:
        raise HydrokeError(f"The head {head} is not covered, only {', '.join(HEADS)}. Use hk.examine_basins.")
    for key in filter(keys.get, (*_PICKLED, *_NOT_COVERED)):
        reason = "names a pickle, which could run any code" if key in _PICKLED else "is not covered"
        raise HydrokeError(f"The run's {key} {reason}. Use hk.examine_basins.")


def _check_known(folder: Path, keys: Mapping[str, Any]) -> None:
    """Refuse keys that this neuralhydrology would pass over, since the one that trained the run may have obeyed them."""
    if keys.get("dev_mode"):  # its owner has said that such keys are their own
        return
    known = {name for name, member in vars(Config).items() if isinstance(member, property)}
    known |= {*_WITHOUT_EFFECT, *_OLD_EMBEDDING}
    if keys.get("zero_center_target") is True:  # as every target is now, unless the scaler says otherwise
        known.add("zero_center_target")
    if unknown := [key for key in keys if key not in known]:
        raise HydrokeError(
            f"{folder / 'config.yml'} has keys of an older or altered neuralhydrology, which may change its forecast: "
            f"{', '.join(unknown)}. If they only steered the training, delete them in a copy of the run. "
            "Otherwise load the model with the code that trained it, and use hk.examine_basins."
        )


def _at_a_daily_step(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys without `use_frequencies`, under which some values are given for each frequency."""
    plain = dict(keys)
    steps = plain.pop("use_frequencies", [])
    steps = steps if isinstance(steps, list) else [steps]
    if len(steps) > 1 or any(step not in DAILY for step in steps):
        raise not_daily(f"The run has the frequencies {', '.join(map(str, steps))}")
    if "hourly" in str(plain["dataset"]).lower():
        raise not_daily(f"The run's data set is {plain['dataset']}")
    for key in ("seq_length", "dynamic_inputs"):
        if steps and isinstance(plain[key], dict):
            plain[key] = plain[key].get(steps[0])
    if not isinstance(plain["seq_length"], int):
        raise HydrokeError(f"The run's seq_length must be a number of days, not {plain['seq_length']!r}.")
    return plain
