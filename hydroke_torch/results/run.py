"""What every result can do."""

from pathlib import Path
from typing import ClassVar


class Run:
    """A result that can be saved. `kind` names it in its folder, and picks its report."""

    kind: ClassVar[str]

    def save(self, folder: str | Path, *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the run folder, report included, whole or not at all, and return its path.

        With `overwrite`, an earlier run in `folder` is replaced. Files that you added there are kept.
        `report=False` leaves the report for `draw_report` to draw later.
        """
        from hydroke_torch.study.saving import save_run  # it imports every kind of result

        return save_run(self, folder, overwrite, report)

    def save_for_paper(self, folder: str | Path) -> Path:
        """Write material for a paper into a new folder, and return its path.

        That is the figures as PDF and SVG, a compact table as CSV and LaTeX, a methods paragraph and its references.
        """
        from hydroke_torch.report.paper.writing import write_paper  # matplotlib is slow to import

        return write_paper(self, folder)

    def _repr_html_(self) -> str:
        from hydroke_torch.report.notebook import as_html

        return as_html(self)
