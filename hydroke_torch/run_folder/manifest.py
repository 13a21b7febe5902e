"""study.json: what a run folder holds, and the checksums that show it is unchanged."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hydroke_torch.disk.staging import patiently
from hydroke_torch.errors import HydrokeError

MANIFEST = "study.json"
BATCH_MARKER = "batch.json"
REPORT = "report.html"
FIGURES = "figures"
FORMAT_VERSION = 3
_OF_FILES, _OF_ITSELF = "checksums", "manifest_checksum"


class DamagedRun(HydrokeError):
    """A run's data are not as they were saved."""

    def __init__(self, folder: Path, finding: str) -> None:
        super().__init__(folder, finding)

    def __str__(self) -> str:
        folder, finding = self.args
        return (
            f"The run in {folder} is damaged or incomplete: {finding}. "
            "Restore it from a copy, or run it again."
        )


class NewerFormat(HydrokeError):
    """A run that a later release saved."""


def write_manifest(folder: Path, content: dict[str, Any], files: Collection[str]) -> None:
    """The report and its figures get no checksum, since nothing is read from them."""
    data = [name for name in sorted(files) if not is_of_report(name)]
    manifest = {"format_version": FORMAT_VERSION, **content, "files": sorted(files)}
    manifest[_OF_FILES] = {name: file_checksum(folder / name) for name in data}
    manifest[_OF_ITSELF] = _manifest_checksum(manifest)
    _write(manifest, folder)


def _write(manifest: dict[str, Any], folder: Path) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def is_of_report(name: str) -> bool:
    return name == REPORT or name.startswith(f"{FIGURES}/")


def relist_report(folder: Path, report_files: Collection[str], scratch: Path) -> None:
    """Make these the files of the run's report. The folder keeps its format version."""
    manifest = unedited_manifest(folder)
    manifest["files"] = sorted(
        [*report_files, *(name for name in manifest["files"] if not is_of_report(name))]
    )
    if _OF_ITSELF in manifest:
        manifest["report_error"] = None
        manifest[_OF_ITSELF] = _manifest_checksum(manifest)
    _write(manifest, scratch)
    patiently((scratch / MANIFEST).replace, folder / MANIFEST)


def read_manifest(folder: Path) -> dict[str, Any]:
    """What study.json says, which may have been edited. `verified_manifest` finds that out."""
    if not (folder / MANIFEST).is_file():
        if (folder / BATCH_MARKER).is_file():
            raise HydrokeError(f"{folder} is a batch. Name the folder of one of its basins.")
        raise HydrokeError(f"{folder} is not a saved run: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        version, _ = int(manifest["format_version"]), list(manifest["files"])
    except (ValueError, KeyError, TypeError, OverflowError):
        raise DamagedRun(folder, f"{MANIFEST} cannot be read") from None
    if version > FORMAT_VERSION:
        raise NewerFormat(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade hydroke_torch."
        )
    return manifest


def unedited_manifest(folder: Path) -> dict[str, Any]:
    """study.json, if it matches its own checksum. Format version 1 has none."""
    manifest = read_manifest(folder)
    if manifest["format_version"] == 1 and _OF_FILES not in manifest:
        return manifest
    if manifest.get(_OF_ITSELF) != _manifest_checksum(manifest):
        raise DamagedRun(folder, f"{MANIFEST} has changed since it was saved")
    return manifest


def verified_manifest(folder: Path) -> dict[str, Any]:
    """study.json, if it and every data file match their checksums."""
    manifest = unedited_manifest(folder)
    for name, checksum in manifest.get(_OF_FILES, {}).items():
        if not (folder / name).is_file():
            raise DamagedRun(folder, f"{name} is missing")
        if file_checksum(folder / name) != checksum:
            raise DamagedRun(folder, f"{name} has been cut, edited or saved again by another program")
    return manifest


def file_checksum(path: Path) -> str:
    content = path.read_bytes()
    # git and file transfers change line endings, and `read_table` takes any.
    if path.suffix == ".csv" and b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return hashlib.sha256(content).hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    """Of the values and not the text, so that indents and line endings do not count."""
    content = {key: value for key, value in manifest.items() if key != _OF_ITSELF}
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
