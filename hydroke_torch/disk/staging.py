"""Writing beside a destination and then renaming, and clearing up after a command that was killed at it.

One write to `run` has hidden siblings that share a stem such as `.run.1a2b3c4d`:

    .partial    the folder that is being filled
    .finished   an empty file, which says that `.partial` is a whole result and may not be deleted
    .earlier    what stood at `run`, between the two renames that replace it

The stem is locked for as long as its writer lives.
"""

import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hydroke_torch.disk.locking import holding, is_lock, refused_if_unwritable
from hydroke_torch.errors import HydrokeError

FIRST_WAIT_SECONDS, TRIES = 0.05, 7
_PARTIAL, _FINISHED, _EARLIER = ".partial", ".finished", ".earlier"
_LEFTOVER = re.compile(rf"\..+\.[0-9a-f]{{8}}({_PARTIAL}|{_FINISHED}|{_EARLIER})")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden sibling of `path` to write into. It is removed unless it has been renamed, or is a finished result."""
    stem = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    staging = Path(f"{stem}{_PARTIAL}")
    with ExitStack() as stack:
        with refused_if_unwritable(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(holding(stem, patience=60))  # only a passing sweep can hold so new a name
            staging.mkdir()
        try:
            yield staging
        finally:
            if not staging.with_suffix(_FINISHED).exists():
                shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def never_lost(staging: Path) -> Iterator[None]:
    """Guard the steps that put a finished result in its place. If they fail, it is kept under another name."""
    try:
        staging.with_suffix(_FINISHED).touch()
        yield
    except (HydrokeError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError):
            cause = f"The result could not be moved to {_destination(staging)}: {error.strerror or error}."
        try:
            place = str(_set_aside(staging))
        except OSError:
            place = f"{staging}, until the next command there moves it to {_kept_name(staging).name}"
        raise HydrokeError(f"{cause} Nothing is lost: the finished result is in {place}") from error
    finally:
        if not staging.exists():
            staging.with_suffix(_FINISHED).unlink(missing_ok=True)


def patiently(change: Callable[..., object], *paths: Path) -> None:
    """Try a rename for three seconds. On Windows, a virus scanner holds new files for a moment."""
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

    Retrying(
        retry=retry_if_exception_type(PermissionError),
        wait=wait_exponential(FIRST_WAIT_SECONDS),
        stop=stop_after_attempt(TRIES),
        reraise=True,
    )(change, *paths)


def swap_in(staging: Path) -> None:
    """Put `staging` in the place of whatever is at its destination. If that fails, the destination is as it was."""
    target, earlier = _destination(staging), staging.with_suffix(_EARLIER)
    try:
        if target.exists():
            patiently(target.rename, earlier)
        patiently(staging.rename, target)
    except BaseException:
        if earlier.exists() and not target.exists():
            patiently(earlier.rename, target)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def sweep(folder: Path) -> None:
    """Clear what dead commands left in `folder`. What is in use, or may not be removed, stays."""
    try:
        stems = {path.with_suffix("") for path in folder.iterdir() if _is_leftover(path)}
    except OSError:
        return
    for stem in stems:
        with suppress(OSError), holding(stem):
            _clear(Path(f"{stem}{_PARTIAL}"))


def _is_leftover(path: Path) -> bool:
    return is_lock(path) or bool(_LEFTOVER.fullmatch(path.name))


def _clear(staging: Path) -> None:
    if not _is_leftover(staging):  # a destination's lock, which went when it was released
        return
    earlier, finished = staging.with_suffix(_EARLIER), staging.with_suffix(_FINISHED)
    if earlier.exists():
        if not _destination(staging).exists():
            patiently(earlier.rename, _destination(staging))
        elif staging.exists():  # what stands in its place is not what was to replace it
            _set_aside(earlier)
        else:
            shutil.rmtree(earlier)
    if finished.exists() and staging.exists():
        _set_aside(staging)
    finished.unlink(missing_ok=True)
    shutil.rmtree(staging, ignore_errors=True)


def _set_aside(hidden: Path) -> Path:
    """Give a result a visible name of its own, which no command sweeps or replaces."""
    kept = _kept_name(hidden)
    try:
        hidden.rename(kept)
    except OSError:  # files that another program holds open can still be read
        try:
            shutil.copytree(hidden, kept, symlinks=True, dirs_exist_ok=True)
        except OSError:
            shutil.rmtree(kept, ignore_errors=True)
            raise
    if hidden.suffix == _PARTIAL:
        hidden.with_suffix(_FINISHED).unlink(missing_ok=True)
    shutil.rmtree(hidden, ignore_errors=True)
    return kept


def _kept_name(hidden: Path) -> Path:
    name, token, _ = hidden.name[1:].rsplit(".", 2)
    word = "earlier" if hidden.suffix == _EARLIER else "kept"
    return hidden.with_name(f"{name}-{word}-{token}")


def _destination(hidden: Path) -> Path:
    return hidden.with_name(hidden.name[1:].rsplit(".", 2)[0])
