"""A result's folder: its data and its report."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from hydroke_torch import __version__
from hydroke_torch.errors import HydrokeError
from hydroke_torch.folders import read_manifest, write_run
from hydroke_torch.report.page import write_report
from hydroke_torch.study.run import Run
from hydroke_torch.study.storage.layout import from_tree, to_tree
from hydroke_torch.study.storage.migration import from_version_1
from hydroke_torch.study.storage.tree import read_files, write_files

_PACKAGES = ("torch", "numpy", "pandas", "pygad", "numba", "scipy")


def save_run(run: Run, folder: str | Path, overwrite: bool) -> Path:
    def write(staging: Path) -> dict[str, Any]:
        write_report(run, staging)
        versions = {"python": platform.python_version(), "hydroke_torch": __version__}
        versions |= {name: version(name) for name in _PACKAGES}
        return {"versions": versions} | write_files(to_tree(run), staging)

    return write_run(folder, write, overwrite)


def load_study(folder: str | Path) -> Any:
    """Open a run folder of this or any earlier release.

    Returns:
        Whatever was saved there: a `Study`, a `Calibration` or an `Examination`, on the CPU.

    Example:
        >>> hk.load_study("runs/fulda").verdicts
    """
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    try:
        tree = read_files(manifest, folder)
        return from_tree(from_version_1(tree) if manifest["format_version"] == 1 else tree)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, EOFError, BadZipFile) as error:
        raise HydrokeError(f"The run in {folder} is damaged or incomplete: {error}") from error
