"""Training's state on disk, so that a long run can resume."""

import hashlib
import pickle
import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hydroke_torch.disk.staging import patiently, staged
from hydroke_torch.errors import HydrokeError

SECONDS_BETWEEN_SAVES = 5

Weights = list[list[Tensor]]


def _digest(tensors: Iterable[Tensor], description: str = "") -> str:
    contents = b"".join(part.cpu().double().numpy().tobytes() for part in tensors)
    return hashlib.sha256(description.encode() + contents).hexdigest()


def _alike(saved: Tensor, output: Tensor | None) -> bool:
    """Loosely, since training may resume on a GPU, which keeps only three digits."""
    if output is None or saved.shape != output.shape:
        return False
    return bool((saved - output).abs().max() <= 0.01 * saved.abs().max())


class Checkpoint:
    """The file that saves the training of one problem, from one set of starting weights.

    Any other file is neither used nor replaced. Training also resumes for networks that hold the weights with which it
    last ended. `output` is the network's on a few inputs, which tells apart networks that differ only in their code.
    """

    def __init__(
        self,
        path: str | Path,
        description: str,
        data: tuple[Tensor, ...],
        weights: Weights,
        output: Tensor | None = None,
    ) -> None:
        self.first_output = None if output is None else output.cpu()
        self.path, self.saved_at = Path(path).expanduser(), -float("inf")
        self.problem, self.start = _digest(data, description), _digest(chain(*weights))

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError):
            state = None
        if not isinstance(state, dict) or state.get("problem") != self.problem:
            raise HydrokeError(
                f"{self.path} is not a checkpoint of this network, data and settings. Choose another path."
            )
        # A checkpoint of release 0.1.0 does not say where it started.
        weights_seen = state.get("weights_seen", [self.start])
        if self.start not in weights_seen:
            raise HydrokeError(
                f"{self.path} belongs to a network that started from other weights. Give each seed a path of its own, "
                "and to resume, build the network with the same seed."
            )
        first_output = state.get("first_output")
        if (
            self.start == weights_seen[0]
            and first_output is not None
            and not _alike(first_output, self.first_output)
        ):
            raise HydrokeError(
                f"{self.path} belongs to a network whose code gave other outputs from the same weights. Choose another path."
            )
        self.start, self.first_output = weights_seen[0], first_output
        return state

    @property
    def due(self) -> bool:
        return time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES

    def save(self, state: dict[str, Any], kept: Weights) -> None:
        marks: dict[str, Any] = {"problem": self.problem, "weights_seen": [self.start, _digest(chain(*kept))]}
        marks["first_output"] = self.first_output
        with staged(self.path) as folder:
            torch.save(state | marks, folder / "state")
            patiently((folder / "state").replace, self.path)
        self.saved_at = time.monotonic()
