"""What every result can do. Saving and showing lie above the results, so this file alone imports upwards, and late."""

import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar, Self

from hydroke_torch import __version__
from hydroke_torch.errors import HydrokeError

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

    def shown_in(self, unit: str | None) -> Self:
        """A study, a calibration or an examination, with its report and its `flows()` in another unit, such as "m3/s"."""
        return self if unit is None else self._in_unit(unit)

    def _in_unit(self, unit: str) -> Self:
        raise HydrokeError(
            "Only a study, a calibration or an examination beside one can change its unit. Give --show-unit when you "
            "make any other result."
        )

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

    def save_for_paper(self, folder: str | Path, *, all_figures: bool = False) -> Path:
        """Write material for a paper into a new folder, and return its path.

        That is up to six numbered figures as PDF and SVG, tables as CSV and LaTeX, their captions, and a methods
        paragraph with its references. `all_figures` adds the report's other figures.
        """
        from hydroke_torch.report.publishing import write_paper  # matplotlib is slow to import

        return write_paper(self, folder, all_figures)

    def _repr_html_(self) -> str:
        from hydroke_torch.report.page import as_html

        return as_html(self)
