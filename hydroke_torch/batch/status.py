"""What has become of each basin of a batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hydroke_torch import __version__
from hydroke_torch.api.draw_report import draw_report
from hydroke_torch.basin.record import Basin
from hydroke_torch.batch import folders
from hydroke_torch.batch.cluster import Job
from hydroke_torch.batch.folders import RunFiles, run_files
from hydroke_torch.batch.plans import Plan
from hydroke_torch.batch.summary import describe_basin, saved_results, summary_columns
from hydroke_torch.disk.claiming import folder_name
from hydroke_torch.errors import HydrokeError
from hydroke_torch.progress import Progress
from hydroke_torch.run_folder.manifest import MANIFEST, REPORT
from hydroke_torch.run_folder.replacing import check_destination


class BatchStatus:
    """What has become of each basin: the summary's rows, by line of the list. No record or result stays in memory."""

    def __init__(self, plan: Plan, folder: Path, reports: bool, progress: Progress) -> None:
        self.reports = reports
        self.plan, self.settings, self.folder, self.progress = plan, plan.settings, folder, progress
        self.rows: dict[int, dict[str, Any]] = {
            line: {"name": name} for line, name in plan.basins.names.items()
        }
        self.digests: dict[int, str | None] = {}
        self.done = self.skipped = 0
        self.damaged: list[str] = []
        progress("Basins", 0, len(self.rows))

    @property
    def pending(self) -> list[int]:
        return [line for line, row in self.rows.items() if "status" not in row]

    @property
    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows.values(), columns=summary_columns(self.settings))

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.plan.notes)
        if self.damaged:
            notes.append(
                f"These basins' folders were damaged, so they were run again: {', '.join(self.damaged)}."
            )
        for row in self.rows.values():
            if row["status"] == "finished" and "reason" in row:
                notes.append(f"{row['name']} is saved. {row['reason']}")
        saved = {path.parent.name for path in self.folder.glob(f"[!.]*/{MANIFEST}")}
        if others := saved - set(self.plan.basins.names.map(folder_name)):
            notes.append(f"The summary covers this list alone. Other basins in the folder: {len(others):,}.")
        return tuple(notes)

    def find_finished(self, overwrite: bool) -> None:
        """Enter the basins that are finished already, and refuse to replace any unasked. Nothing is written."""
        same_origin = []
        other = f"from other inputs{' or networks' if self.plan.shares_networks else ''}, or for another --show-unit"
        for line in self.rows:  # first what needs no record read, so that a refusal is quick
            if origin := folders.other_origin(self._folder_of(line), self.settings):
                self._refuse_unless_overwriting(line, origin, overwrite)
            elif (self._folder_of(line) / MANIFEST).exists():
                same_origin.append(line)
        for line in same_origin:
            other_inputs = False
            with self._recording(line) as folder:
                other_inputs = folders.has_other_inputs(folder, self._read(line), self.digests[line])
                if not other_inputs:
                    self._enter_if_sound(line, folder)
            if other_inputs:
                self._refuse_unless_overwriting(line, other, overwrite)

    def can_read(self, line: int) -> bool:
        with self._recording(line):
            self._read(line)
            return True
        return False

    def job_of(self, line: int) -> Job | None:
        """The basin's study, or None if it has failed already."""
        with self._recording(line) as folder:
            basin = self._read(line)
            check_destination(folder, overwrite=True, in_batch=True)
            return partial(run_files, self.plan.work(basin), self.reports, __version__)
        return None

    def collect(self, line: int, outcome: RunFiles | Exception) -> None:
        with self._recording(line) as folder:
            if isinstance(outcome, Exception):
                raise outcome
            folders.save_files(folder, outcome, self.digests[line])
            self.rows[line] |= saved_results(folder)

    @property
    def unreported(self) -> list[int]:
        finished = (line for line, row in self.rows.items() if row["status"] == "finished")
        return [line for line in finished if not (self._folder_of(line) / REPORT).exists()]

    def draw_missing_reports(self) -> None:
        """Those that an earlier run left out."""
        lines = self.unreported if self.reports else []
        for done, line in enumerate(lines, start=1):
            try:
                draw_report(self._folder_of(line))
            except Exception as error:  # no fault in drawing may cost the summary
                self.rows[line]["reason"] = f"Its report could not be drawn: {type(error).__name__}: {error}"
            self.progress("Drawing reports", done, len(lines))

    def _folder_of(self, line: int) -> Path:
        return self.folder / folder_name(self.rows[line]["name"])

    def _read(self, line: int) -> Basin:
        basin = self.plan.basins.read(line)
        basin.require("rain", "flow")
        self.rows[line] |= describe_basin(basin)
        self.digests[line] = self.plan.networks_digest(basin)
        return basin

    def _enter_if_sound(self, line: int, folder: Path) -> None:
        if folders.is_sound(folder):
            self.rows[line] |= saved_results(folder)
            self.skipped += 1
        else:
            self.damaged.append(self.rows[line]["name"])

    def _refuse_unless_overwriting(self, line: int, origin: str, overwrite: bool) -> None:
        if not overwrite:
            raise HydrokeError(
                f"{self._folder_of(line)} holds a run that was made {origin}. Nothing was changed. "
                "Choose another --out, or pass --overwrite to replace every such basin."
            )

    @contextmanager
    def _recording(self, line: int) -> Iterator[Path]:
        """Whatever goes wrong with one basin becomes its reason, and the rest go on."""
        row, folder = self.rows[line], self._folder_of(line)
        try:
            yield folder
        except Exception as error:
            reason = str(error) if isinstance(error, HydrokeError) else f"{type(error).__name__}: {error}"
            if (folder / MANIFEST).exists():
                reason += " Its folder still holds an earlier run."
            row |= {"status": "failed", "reason": reason}
        if "status" in row:
            self.done += 1
            self.progress("Basins", self.done, len(self.rows))
