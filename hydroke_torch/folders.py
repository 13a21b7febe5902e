"""Writing a result folder whole or not at all, and never over someone's files."""

import json
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydroke_torch.errors import HydrokeError

if TYPE_CHECKING:
    import pandas as pd

MANIFEST = "study.json"
FORMAT_VERSION = 2


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        version, _ = int(manifest["format_version"]), manifest["files"]
    except (OSError, ValueError, KeyError, TypeError):
        raise HydrokeError(f"{folder} is not a saved run: it has no readable {MANIFEST}.") from None
    if version > FORMAT_VERSION:
        raise HydrokeError(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade hydroke_torch."
        )
    return manifest


def check_destination(folder: Path, overwrite: bool) -> set[str]:
    """Refuse a folder that may not be written. Returns the files of the run that would be replaced."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise HydrokeError(f"{nearest} is a file, not a folder. Choose another --out.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise HydrokeError(f"{folder} holds the current folder. Give the run a folder of its own.")
    if not folder.exists() or not any(folder.iterdir()):
        return set()
    if not (folder / MANIFEST).exists():
        raise HydrokeError(f"{folder} holds files that are not a run. Choose a new or empty folder.")
    if not overwrite:
        raise HydrokeError(f"{folder} holds an earlier run. Choose another folder, or pass --overwrite.")
    return {MANIFEST, *read_manifest(folder)["files"]}


def _files_in(folder: Path) -> set[str]:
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


def write_run(folder: str | Path, write: Callable[[Path], dict[str, Any]], overwrite: bool) -> Path:
    """Let `write` fill a staging folder and return its manifest, then rename it to `folder`.

    Replacing a run keeps any file that the user added to its folder.
    """
    folder = Path(folder).expanduser()
    check_destination(folder, overwrite)
    target = folder.resolve()
    with staged(target) as staging:
        manifest = write(staging)
        files = _files_in(staging)
        manifest = {"format_version": FORMAT_VERSION, **manifest, "files": sorted(files)}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        replaced = check_destination(folder, overwrite)  # again: writing took a while
        for name in _files_in(target) - replaced:
            if name in files:
                raise HydrokeError(f"{folder / name} is not part of the earlier run. Move it away first.")
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(target / name, staging / name, follow_symlinks=False)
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
    return folder


_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _from_text(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) else cell


def _map_text(table: "pd.DataFrame", change: Callable[[Any], Any]) -> "pd.DataFrame":
    table = table.copy()
    for column in table.select_dtypes(include=["object", "str"]):
        table[column] = table[column].map(change).astype("str")
    return table.rename(columns=change)


def write_table(table: "pd.DataFrame", path: Path) -> dict[str, str]:
    """Write a CSV in which a spreadsheet sees no formula. Returns the types that `read_table` needs."""
    table = _map_text(table.reset_index(drop=table.index.name is None), _as_text)
    table.to_csv(path, index=False)
    return {column: str(dtype) for column, dtype in table.dtypes.items()}


def read_table(path: Path, types: dict[str, str], index: str | None) -> "pd.DataFrame":
    """The exact inverse of `write_table`."""
    import pandas as pd

    dated = {column: dtype for column, dtype in types.items() if dtype.startswith("datetime")}
    plain = {column: dtype for column, dtype in types.items() if column not in dated}
    blank = {column: [""] for column, dtype in plain.items() if dtype != "str"}
    if not types:
        return pd.DataFrame()
    table = pd.read_csv(path, dtype=plain, keep_default_na=False, na_values=blank).astype(dated)
    table = _map_text(table, _from_text)
    return table if index is None else table.set_index(index)
