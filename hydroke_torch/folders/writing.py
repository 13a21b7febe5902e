"""Writing a result folder whole or not at all, and never over someone's files."""

import secrets
import shutil
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydroke_torch.errors import HydrokeError
from hydroke_torch.folders.manifest import (
    FIGURES,
    MANIFEST,
    REPORT,
    DamagedRun,
    unedited_manifest,
    write_manifest,
)

_TELLTALE_FILES = (
    "record.csv",
    "series.csv",
    "metrics.csv",
    "verdicts.csv",
    "evidence.csv",
    "activations.csv",
)
_FEWEST_TELLTALES = 3


def check_destination(folder: Path, overwrite: bool, *, in_batch: bool = False) -> set[str] | None:
    """Refuse a folder that may not be written.

    Returns the files of the run that would be replaced, or None for a damaged run that no longer lists them.
    Only `in_batch`, where the folder's name says what it was, is a run recognised without its study.json.
    """
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise HydrokeError(f"{nearest} is a file, not a folder. Choose another --out.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise HydrokeError(f"{folder} holds the current folder. Give the run a folder of its own.")
    if not folder.exists() or not any(folder.iterdir()):
        return set()
    not_a_run = HydrokeError(f"{folder} holds files that are not a run. Choose a new or empty folder.")
    if not (folder / MANIFEST).exists():
        if in_batch and overwrite and _has_remains_of_a_run(folder):
            return None
        raise not_a_run
    if not overwrite:
        raise HydrokeError(
            f"{folder} holds an earlier run. Choose another folder, or pass --overwrite (overwrite=True)."
        )
    try:
        return {MANIFEST, *unedited_manifest(folder)["files"]}
    except DamagedRun:
        if in_batch or _has_remains_of_a_run(folder):
            return None
        raise not_a_run from None


def _has_remains_of_a_run(folder: Path) -> bool:
    return sum((folder / name).is_file() for name in _TELLTALE_FILES) >= _FEWEST_TELLTALES


def _report_in(folder: Path) -> set[str]:
    """For a run that no longer lists its files. Its own figures are those that its report embeds."""
    if not (folder / REPORT).is_file():
        return set()
    page = (folder / REPORT).read_bytes()
    figures = (path for path in folder.glob(f"{FIGURES}/*.png") if path.is_file())
    return {
        REPORT,
        *(f"{FIGURES}/{path.name}" for path in figures if b"," + b64encode(path.read_bytes()) + b'"' in page),
    }


def files_in(folder: Path) -> set[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {path.relative_to(folder).as_posix() for path in paths}


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A hidden sibling of `folder` to write into, removed unless it has been renamed."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.partial")
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_run(
    folder: str | Path, write: Callable[[Path], dict[str, Any]], overwrite: bool, *, in_batch: bool = False
) -> Path:
    """Let `write` fill a staging folder and return its manifest, then rename it to `folder`.

    Replacing a run keeps any file that the user added to its folder.
    """
    folder = Path(folder).expanduser()
    check_destination(folder, overwrite, in_batch=in_batch)
    target = folder.resolve()
    with staged(target) as staging:
        content = write(staging)
        files = files_in(staging)
        write_manifest(staging, content, files)
        replaced = check_destination(folder, overwrite, in_batch=in_batch)  # again: writing took a while
        if replaced is None:
            replaced = {MANIFEST, *files, *_report_in(target)}
        for name in files_in(target) - replaced:
            if name in files:
                raise HydrokeError(f"{folder / name} is not part of the earlier run. Move it away first.")
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(target / name, staging / name, follow_symlinks=False)
        _swap_in(staging, target)
    return folder


def _swap_in(staging: Path, target: Path) -> None:
    earlier = staging.with_suffix(".earlier")
    try:
        if target.exists():
            target.rename(earlier)
        staging.rename(target)
    except BaseException:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        raise
    shutil.rmtree(earlier, ignore_errors=True)
