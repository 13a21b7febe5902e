"""What every result can do. Saving and showing lie above the results, so this file alone imports upwards, and late."""

import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar

from hydroke_torch import __version__

_PACKAGES = ("torch", "numpy", "pandas", "pygad", "numba", "scipy")
_version_of = cache(version)


def _versions_in_use() -> dict[str, str]:
    libraries = {name: _version_of(name) for name in _PACKAGES}
    return {"python": platform.python_version(), "hydroke_torch": __version__, **libraries}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A result that can be saved. `kind` names it in its folder, and picks its report.

    `versions` are those of Python, hydroke_torch and the libraries when it was computed. Saving never changes them.
    """

    kind: ClassVar[str]
    versions: dict[str, str] = field(default_factory=_versions_in_use, kw_only=True)

    @property
    def release(self) -> str:
        """The version of hydroke_torch that made it."""
        return self.versions["hydroke_torch"]

    def save(self, folder: str | Path, *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the run folder, report included, whole or not at all, and return its path.

        With `overwrite`, an earlier run in `folder` is replaced. Files that you added there are kept.
        `report=False` leaves the report for `draw_report` to draw later.
        """
        from hydroke_torch.run_folder.replacing import claimed_for_a_run
        from hydroke_torch.run_folder.saving import save_run

        with claimed_for_a_run(folder, overwrite) as claimed:
            save_run(self, claimed, overwrite, report)
        return claimed

    def save_for_paper(self, folder: str | Path) -> Path:
        """Write material for a paper into a new folder, and return its path.

        That is the figures as PDF and SVG, a compact table as CSV and LaTeX, a methods paragraph and its references.
        """
        from hydroke_torch.report.publishing import write_paper  # matplotlib is slow to import

        return write_paper(self, folder)

    def _repr_html_(self) -> str:
        from hydroke_torch.report.page import as_html

        return as_html(self)
