"""Naming a folder, claiming it for one command before any work, and filling a new one whole or not at all."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from hydroke_torch.disk.locking import InUse, locked, refused_if_unwritable
from hydroke_torch.disk.staging import never_lost, patiently, staged, sweep
from hydroke_torch.errors import HydrokeError

RUNS = Path("runs")
_RESERVED = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|(summary|batch|pooled|cells|regional-\w{16})\.\w+"


def folder_name(name: str) -> str:
    """The name itself where every system allows it as a folder, and otherwise its letters and a hash."""
    unsafe = re.search(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$', name) or re.fullmatch(_RESERVED, name)
    if name and not unsafe and len(name.encode()) <= 200:
        return name
    return f"{_letters(name)}-{digest(name)}"


def default_folder(name: str, suffix: str = "") -> Path:
    """A folder under runs/ whose name is easy to type."""
    return RUNS / folder_name(_letters(name).lower() + suffix)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _letters(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-")[:40] or "basin"


@contextmanager
def claimed(path: Path, *, inside: bool = False, wait: bool = True) -> Iterator[None]:
    """Sweep around `path`, lock it, and show that it can be written. `inside` and `wait` are those of `locked`."""
    with refused_if_unwritable(path):
        place = path.resolve()
        require_no_file_above(place if inside else place.parent)
    sweep(place.parent)
    sweep(place)
    with locked(path, inside=inside, wait=wait):
        if place.exists() and not os.access(place, os.W_OK):
            raise HydrokeError(
                f"{path} cannot be written: it is read-only. Choose a place where you may write."
            )
        with staged(place / "trial" if inside else place):  # the very step that saving begins with
            pass
        yield


@contextmanager
def claimed_under_runs(name: str) -> Iterator[Path]:
    """The first folder for `name` that neither exists nor is claimed by another command."""
    for number in count(1):
        folder = default_folder(name, f"-{number}" if number > 1 else "")
        if os.path.lexists(folder):
            continue
        with ExitStack() as stack:
            try:
                stack.enter_context(claimed(folder, wait=False))
            except InUse:
                continue
            if not folder.exists():  # another command may just have ended, or the sweep put a run back
                yield folder
                return


def require_no_file_above(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise HydrokeError(f"{nearest} is a file, not a folder. Choose another --out.")


def require_replaceable(folder: Path) -> None:
    """Refuse a folder that cannot be renamed, since a result takes its place by a rename."""
    with refused_if_unwritable(folder):
        require_no_file_above(folder)
    if Path.cwd().is_relative_to(folder.resolve()):
        raise HydrokeError(f"{folder} holds the current folder. Give the run a folder of its own.")
    if os.path.ismount(folder.resolve()):
        raise HydrokeError(f"{folder} is where a disk is mounted. Choose a new folder within it.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A staging folder to fill, which then becomes `folder`. That must be new or empty."""
    require_replaceable(folder)
    target = folder.resolve()
    with claimed(folder):
        _require_empty(folder)
        with staged(target) as staging:
            yield staging
            with never_lost(staging):
                _require_empty(folder)
                if target.exists():
                    patiently(target.rmdir)  # Windows renames onto nothing that exists
                patiently(staging.rename, target)


def _require_empty(folder: Path) -> None:
    if not is_empty(folder):
        raise HydrokeError(f"{folder} is not empty. Choose a new or empty folder.")


def is_empty(folder: Path) -> bool:
    return not folder.exists() or not any(folder.iterdir())
