"""`load_study`: a run folder of any release, opened."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from hydroke_torch.errors import HydrokeError
from hydroke_torch.models.model import WaterBalanceModel
from hydroke_torch.models.registry import MODELS
from hydroke_torch.networks import own
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.result import Result
from hydroke_torch.results.study import Study, gives_its_flow
from hydroke_torch.run_folder.format import WrongModel, calibrations_from, from_tree
from hydroke_torch.run_folder.manifest import DamagedRun, verified_manifest
from hydroke_torch.run_folder.migration import read_tree
from hydroke_torch.run_folder.tree import verified_weights, with_weights
from hydroke_torch.runtime import spawn_seeds

_UNREADABLE = (OSError, LookupError, TypeError, ValueError, RuntimeError, EOFError, BadZipFile, csv.Error)


def load_study(
    folder: str | Path, *, models: Iterable[WaterBalanceModel] = (), network: own.Build | None = None
) -> Any:
    """Open a run folder of this or any earlier release.

    Args:
        folder: What `save` or the command wrote. Its report and figures are not needed.
        models: Your own models, if the run has one and you want to run it again. Its results open without.
        network: Likewise, the `build` of a study of your own network. It is checked against the saved flow.

    Returns:
        Whatever was saved there: a `Study`, a `Calibration` or any other result, on the CPU.

    Raises:
        HydrokeError: If the data were cut or edited. A folder of format 1 has no checksums, so there only
            a row that is cut short, and dates that a spreadsheet has rewritten, are found.

    Example:
        >>> hk.load_study("runs/fulda").verdicts
    """
    folder = Path(folder).expanduser()
    manifest, known = verified_manifest(folder), {model.name: model for model in models} | MODELS
    shared = verified_weights(manifest, folder)
    with _refused_if_damaged(folder):
        run = from_tree(with_weights(read_tree(manifest, folder), shared), known)
    return run if network is None else _with_code(run, network)


def _with_code(study: Result, build: own.Build) -> Study:
    """The study with its saved weights in networks from `build`, which must then give the saved flow."""
    if not isinstance(study, Study) or study.settings.network != own.OWN:
        raise HydrokeError("`network` is for a study of your own network. This run opens without it.")
    own.check_build(build)
    forecaster, settings = study.networks.forecaster, study.settings
    refusal = f"The network that was given is not the run's {study.design}"
    networks = []
    for saved, seed in zip(forecaster.networks, spawn_seeds(settings.seed, settings.seeds), strict=True):
        networks.append(own.built(build, len(forecaster.scaling.lags), seed))
        try:
            networks[-1].load_state_dict(saved.state_dict())
        except RuntimeError as error:
            raise HydrokeError(f"{refusal}: {error}") from None
    forecaster = replace(forecaster, networks=tuple(networks))
    study = replace(study, networks=replace(study.networks, forecaster=forecaster))
    if not gives_its_flow(study):
        raise HydrokeError(f"{refusal}: with the saved weights, it gives another flow.")
    return study


def load_calibrations(folder: str | Path) -> tuple[Calibration, ...]:
    """The water-balance models of a saved study. They need none of a regional batch's weights."""
    folder = Path(folder).expanduser()
    manifest = verified_manifest(folder)
    with _refused_if_damaged(folder):
        return calibrations_from(read_tree(manifest, folder), MODELS)


@contextmanager
def _refused_if_damaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except (DamagedRun, WrongModel):
        raise
    except _UNREADABLE as error:
        raise DamagedRun(folder, str(error).rstrip(".")) from error
