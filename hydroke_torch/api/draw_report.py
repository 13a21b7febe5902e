"""`draw_report`: the report of a run that is saved already."""

from pathlib import Path

from hydroke_torch.api.load_study import load_study
from hydroke_torch.disk.claiming import claimed
from hydroke_torch.run_folder.manifest import REPORT
from hydroke_torch.run_folder.saving import replace_report


def draw_report(folder: str | Path, *, show_unit: str | None = None) -> Path:
    """Draw the report of a saved run, into its own folder. An earlier report is replaced, and the data stay as they are.

    Args:
        folder: A run that was saved by any release, with or without a report.
        show_unit: The unit of flow in this report, such as "m3/s". By default, the run's.

    Returns:
        The path of report.html.

    Example:
        >>> hk.draw_report("runs/many/03281500")
    """
    folder = Path(folder).expanduser()
    with claimed(folder):
        replace_report(load_study(folder).shown_in(show_unit), folder)
    return folder / REPORT
