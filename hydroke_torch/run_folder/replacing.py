"""Putting a run in its place whole or not at all, and never over someone's files."""

import shutil
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from hydroke_torch.disk.claiming import claimed, is_empty, require_replaceable
from hydroke_torch.disk.locking import locked
from hydroke_torch.disk.staging import never_lost, staged, swap_in, sweep
from hydroke_torch.errors import HydrokeError
from hydroke_torch.run_folder.manifest import (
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
    require_replaceable(folder)
    if is_empty(folder):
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
def claimed_for_a_run(folder: str | Path, overwrite: bool) -> Iterator[Path]:
    """Refuse `folder` now if a run could not be saved there later, and keep other commands out of it."""
    folder = Path(folder).expanduser()
    require_replaceable(folder)
    with claimed(folder):
        check_destination(folder, overwrite)
        yield folder


def write_run(
    folder: Path, write: Callable[[Path], dict[str, Any]], overwrite: bool, *, in_batch: bool = False
) -> None:
    """Let `write` fill a staging folder and return its manifest, then rename it to `folder`.

    The caller has claimed `folder`, or its batch's. Replacing a run keeps any file that the user added to its folder.
    """
    with staged(folder.resolve()) as staging:
        content = write(staging)
        files = files_in(staging)
        write_manifest(staging, content, files)
        # A batch's claim does not keep `hydroke report` out of one basin.
        with never_lost(staging), locked(folder) if in_batch else nullcontext():
            sweep(folder)
            replaced = check_destination(folder, overwrite, in_batch=in_batch)  # again: the work took a while
            if replaced is None:
                replaced = {MANIFEST, *files, *_report_in(folder)}
            for name in files_in(folder) - replaced:
                if name in files:
                    raise HydrokeError(
                        f"{folder / name} is not part of the earlier run, and was not replaced."
                    )
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / name, staging / name, follow_symlinks=False)
            swap_in(staging)
