"""The other files of a run: its scaler, its weights, and where its data are. Nothing is unpickled."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from neuralhydrology.datautils.utils import load_basin_file, load_scaler
from neuralhydrology.evaluation.utils import load_basin_id_encoding
from neuralhydrology.modelzoo import get_model
from ruamel.yaml import YAMLError

from hydroke_torch.errors import HydrokeError

CONTINUED = "continue_training_from_epoch*/**/"
CENTRE, SCALE = "xarray_feature_center", "xarray_feature_scale"
FOLDERS_UP = 3
"""A path that has moved is looked for in this many folders above the run."""
_UNREADABLE = (YAMLError, AttributeError, LookupError, TypeError, ValueError)


def read_scaler(folder: Path, config: Any, columns: Sequence[str]) -> dict[str, Any]:
    """The run's scaler, which must cover its attributes and these daily `columns`."""
    path = _plain_file(folder, "train_data_scaler")
    try:
        scaler = load_scaler(folder)
    except _UNREADABLE:
        scaler = {}
    attributes = scaler.get("attribute_means", scaler.get("camels_attr_means", ()))
    missing = [name for name in columns if any(name not in scaler.get(part, ()) for part in (CENTRE, SCALE))]
    missing += [name for name in config.static_attributes if name not in attributes]
    if missing:
        lack = f"has no scaling for {', '.join(missing)}" if scaler else "is empty or damaged"
        raise HydrokeError(f"{path} {lack}. Copy it again from where the run was trained.")
    return scaler


def may_share_scaler(folder: Path, other: Path) -> bool:
    """False only if both runs have a scaler that can be read, and the two differ."""
    try:
        for run in (folder, other):
            _plain_file(run, "train_data_scaler")
        first, second = (load_scaler(run)[SCALE] for run in (folder, other))
    except _UNREADABLE:
        return True
    return set(first) == set(second) and all(
        np.allclose(first[name], second[name], equal_nan=True) for name in first
    )


def read_basin_numbers(folder: Path) -> dict[str, int]:
    """Each training basin's place in the one-hot input."""
    path = _plain_file(folder, "id_to_int")
    try:
        numbers = load_basin_id_encoding(folder)
    except _UNREADABLE:
        numbers = None
    if not numbers or not isinstance(numbers, dict):
        raise HydrokeError(f"{path} is empty or damaged. Copy it again from where the run was trained.")
    return numbers


def _plain_file(folder: Path, stem: str) -> Path:
    """That YAML file. Without it, neuralhydrology's loaders fall back on a pickle."""
    path = folder / "train_data" / f"{stem}.yml"
    if path.is_file():
        return path
    if path.with_suffix(".p").is_file():
        raise HydrokeError(
            f"{path.with_suffix('.p')} is an older neuralhydrology's pickle, which could run any code and is not read. "
            f"If you trust it, save it as {path.name}: docs/regional.md shows how."
        )
    raise HydrokeError(f"{folder} has no train_data/{path.name}. Copy it from where the run was trained.")


def weights_file(folder: Path, epoch: int | None) -> Path:
    files = [*sorted(folder.glob(f"{CONTINUED}model_epoch*.pt")), *folder.glob("model_epoch*.pt")]
    saved = {
        int(number): path for path in files if (number := path.stem.removeprefix("model_epoch")).isdigit()
    }
    if not saved or (epoch is not None and epoch not in saved):
        wanted = f"weights of epoch {epoch}" if saved else "weights"
        raise HydrokeError(f"{folder} has no {wanted}. It has the epochs {sorted(saved)}.")
    return saved[max(saved) if epoch is None else epoch]


def read_model(config: Any, weights: Path) -> Any:
    try:
        with torch.random.fork_rng(devices=[]):  # it draws weights, which are then replaced
            model = get_model(config)
    except (ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise HydrokeError(f"neuralhydrology cannot build the model of config.yml: {error}") from None
    try:
        saved = torch.load(weights, map_location="cpu", weights_only=True)
        # Older releases had one embedding of the daily inputs, where there is now a list.
        model.load_state_dict(
            {key.replace(".dynamics_embedding.", ".dynamics_embeddings.0."): saved[key] for key in saved}
        )
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, *_UNREADABLE):
        raise HydrokeError(
            f"{weights} does not hold plain weights of the model that config.yml describes. If an older or altered "
            "neuralhydrology trained it, load the model with that code, and use hk.examine_basins."
        ) from None
    return model.eval()


def data_folder(folder: Path, keys: Mapping[str, Any], given: str | Path | None) -> Path:
    return _found(folder, keys.get("data_dir"), given, "data set", "--data-dir")


def basin_names(folder: Path, keys: Mapping[str, Any], given: str | Path | None) -> list[str]:
    """The basins of the `given` list, or else the run's test basins, or else its training basins."""
    written = keys.get("test_basin_file", keys.get("train_basin_file"))
    path = _found(folder, written, given, "list of basins", "--basin-file")
    try:
        names = list(dict.fromkeys(load_basin_file(path)))
    except (OSError, ValueError) as error:
        raise HydrokeError(f"{path} is no list of basins, with a name on each line: {error}") from None
    if not names:
        raise HydrokeError(f"{path} lists no basin.")
    return names


def _found(folder: Path, written: object, given: str | Path | None, what: str, option: str) -> Path:
    """The `given` path, or else the `written` one. That is relative to where training ran, which is often above the run."""
    if not (given or written):
        raise HydrokeError(f"The run's config.yml names no {what}. Give its place with {option}.")
    path = Path(str(given or written)).expanduser()
    starts = [Path.cwd()] if given else [Path.cwd(), folder, *folder.parents[:FOLDERS_UP]]
    for start in starts:
        if is_there(start / path):
            return start / path
    raise HydrokeError(f"The run needs the {what} {path}, which is not there. Give its place with {option}.")


def is_there(path: Path) -> bool:
    """A path from another machine may lead through a folder that is closed to this user."""
    try:
        return path.exists()
    except OSError:
        return False
