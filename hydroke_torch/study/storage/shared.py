"""A regional batch's weights, which lie once beside its basins' folders."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hydroke_torch.errors import HydrokeError
from hydroke_torch.folders.manifest import file_checksum
from hydroke_torch.networks.regional import weights_for_basin
from hydroke_torch.study.storage.tree import Tree


def reference_to(path: Path, constants: Mapping[str, float]) -> Tree:
    return {"name": path.name, "checksum": file_checksum(path), "constants": list(constants.items())}


def with_reference(tree: Tree, reference: Tree) -> Tree:
    return tree | {"networks": tree["networks"] | {"weights": (), "shared": reference}}


def verified_weights(tree: Tree, folder: Path) -> Path | None:
    """The file that the run in `folder` refers to, if it refers to any."""
    reference = (tree.get("networks") or {}).get("shared")
    if not reference:
        return None
    path = folder.resolve().parent / Path(reference["name"]).name
    if not path.is_file() or file_checksum(path) != reference["checksum"]:
        raise HydrokeError(
            f"The networks of {folder} are in its batch's {path.name}, which is missing or has changed. Keep that "
            "file beside the basin's folder."
        )
    return path


def with_weights(tree: Tree, path: Path | None) -> Tree:
    """The inverse of `with_reference`, given what `verified_weights` found."""
    if path is None:
        return tree
    with np.load(path, allow_pickle=False) as arrays:
        each = weights_for_basin(arrays, [value for _, value in tree["networks"]["shared"]["constants"]])
    return tree | {"networks": tree["networks"] | {"weights": [{"arrays": one} for one in each]}}
