"""Writing a result's data and its report, or drawing the report again later."""

import html
import shutil
import warnings
from pathlib import Path
from typing import Any

from hydroke_torch.disk.staging import patiently, staged
from hydroke_torch.errors import HydrokeError
from hydroke_torch.results.result import Result
from hydroke_torch.run_folder.format import to_tree
from hydroke_torch.run_folder.manifest import FIGURES, REPORT, is_of_report, relist_report, unedited_manifest
from hydroke_torch.run_folder.replacing import files_in, write_run
from hydroke_torch.run_folder.tree import Tree, write_files


class ReportWarning(UserWarning):
    """A run's data were saved, but its report could not be drawn."""


def save_run(run: Result, folder: Path, overwrite: bool, report: bool) -> None:
    """Save a result into a folder that the caller has claimed."""
    manifest: dict[str, Any] = {}

    def write(staging: Path) -> dict[str, Any]:
        manifest.update(fill_folder(run, staging, report))
        return manifest

    write_run(folder, write, overwrite)
    if fault := manifest["report_error"]:  # only now, since a warning may be set to raise
        message = f"The results are saved in {folder}, but the report could not be drawn: {fault}"
        warnings.warn(message, ReportWarning, stacklevel=3)


def fill_folder(run: Result, folder: Path, report: bool, tree: Tree | None = None) -> dict[str, Any]:
    """Write the data and the report into an empty folder, and return what study.json is to hold.

    A batch gives a `tree` of its own, in place of the run's.
    """
    data = write_files(tree or to_tree(run), folder)
    return {**data, "report_error": try_report(run, folder) if report else None}


def try_report(run: Result, folder: Path) -> str | None:
    """Draw the report, or return why that failed. No fault in drawing may cost the result."""
    try:
        from hydroke_torch.report.page import write_report  # importing matplotlib can fail too

        write_report(run, folder)
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
        shutil.rmtree(folder / FIGURES, ignore_errors=True)
        (folder / REPORT).write_text(page_in_place_of_a_report(fault), encoding="utf-8")
        return fault
    return None


def page_in_place_of_a_report(fault: str) -> str:
    """Made without the templates, which may be what failed."""
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<title>The report could not be drawn</title>\n'
        "<p>The report could not be drawn. The results are whole, in this folder's CSV files.</p>\n"
        f"<pre>{html.escape(fault)}</pre>\n"
    )


def replace_report(run: Result, folder: Path) -> None:
    """Put a new report into the saved `run`'s own folder. Its data, and any file that the user added, stay as they are."""
    from hydroke_torch.report.page import write_report  # matplotlib is slow to import

    earlier = set(filter(is_of_report, unedited_manifest(folder)["files"]))
    with staged(folder / "report") as staging:
        write_report(run, staging)
        drawn = files_in(staging)
        for name in sorted(drawn - earlier):
            if (folder / name).exists():
                raise HydrokeError(f"{folder / name} is not part of the run. Move it away first.")
        (folder / FIGURES).mkdir(exist_ok=True)
        # Listed first, so that an interruption leaves no file unlisted.
        relist_report(folder, earlier | drawn, staging)
        for name in sorted(drawn):
            patiently((staging / name).replace, folder / name)
        for name in earlier & files_in(folder) - drawn:
            (folder / name).unlink()
        relist_report(folder, drawn, staging)
