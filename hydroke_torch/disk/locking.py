"""One command at a time in a folder. The lock is a hidden file, which goes when the command ends or dies."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from hydroke_torch.errors import HydrokeError

LOCK, MARKER_LOCK = ".hydroke-lock", ".hydroke-pid"
_ITSELF = "..folder"
"""Two dots, so that no run within the folder has the same lock."""
PATIENCE_SECONDS = 1.0
"""A sweep holds each lock for a moment, to see whether its owner lives."""


class InUse(HydrokeError):
    """A live command holds the lock."""


@contextmanager
def locked(path: Path, *, inside: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold the name `path`, which need not exist. The lock lies beside it, or `inside` a folder that is never renamed."""
    from filelock import Timeout  # `hydroke --help` needs no lock

    with ExitStack() as stack:
        with refused_if_unwritable(path):
            place = path.resolve()
            stem = place / _ITSELF if inside else place.parent / f".{place.name}"
            stack.enter_context(_made_for_now(stem.parent))
            try:
                stack.enter_context(holding(stem, PATIENCE_SECONDS if wait else 0))
            except Timeout as error:
                raise InUse(
                    f"Another command is writing to {path}. Wait for it to end, or choose another folder. "
                    f"If it was killed on another computer, delete {error.lock_file}."
                ) from None
        yield


@contextmanager
def holding(stem: Path, patience: float = 0) -> Iterator[None]:
    """Hold the lock file named for `stem`, or raise filelock's `Timeout`, which is an OSError."""
    from filelock import FileLock, SoftFileLock

    file = Path(f"{stem}{LOCK}")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(file, timeout=patience))
            # Removed while it is held: filelock tries again if the file that it has locked is gone.
            stack.callback(_remove, file)
        except OSError as error:
            # filelock falls back to a file of the owner's process id for ENOSYS alone, and network disks give these.
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP):
                raise
            _remove(file)
            stack.enter_context(SoftFileLock(f"{stem}{MARKER_LOCK}", timeout=patience))
        yield


def is_lock(path: Path) -> bool:
    return path.suffix in (LOCK, MARKER_LOCK)


@contextmanager
def refused_if_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HydrokeError(
            f"{path} cannot be written: {error.strerror or error}. Choose a place where you may write."
        ) from None


@contextmanager
def _made_for_now(folder: Path) -> Iterator[None]:
    """Make `folder`, and remove it again if it stays empty, so that a command that fails leaves nothing behind."""
    new = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path in new:
            with suppress(OSError):
                path.rmdir()


def _remove(file: Path) -> None:
    with suppress(OSError):  # Windows refuses while it is open, and there filelock removes it
        file.unlink()
