"""Run folders: written whole or not at all, and checked when they are read."""

from hydroke_torch.folders.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    REPORT,
    DamagedRun,
    read_manifest,
    verified_manifest,
)
from hydroke_torch.folders.tables import read_table, write_table
from hydroke_torch.folders.writing import check_destination, staged, write_run

__all__ = [
    "FORMAT_VERSION",
    "MANIFEST",
    "REPORT",
    "DamagedRun",
    "check_destination",
    "read_manifest",
    "read_table",
    "staged",
    "verified_manifest",
    "write_run",
    "write_table",
]
