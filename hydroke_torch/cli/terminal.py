"""What the commands print: tables, notes, and a summary of each kind of result."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from hydroke_torch.basin.record import Basin
    from hydroke_torch.batch.run_batch import Batch
    from hydroke_torch.report.style import Answer
    from hydroke_torch.results.calibration import Calibration
    from hydroke_torch.results.comparison import Comparison
    from hydroke_torch.results.regional import Regional
    from hydroke_torch.results.simulation import Simulation
    from hydroke_torch.results.study import Study


def console(stderr: bool = False) -> Console:
    """A console with markup off, so that a user's text stays text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str, stderr: bool = False) -> None:
    console(stderr).print(text, soft_wrap=True)


def as_argument(path: PurePath) -> str:
    """`path` as it is typed in a command. Windows' cmd knows no single quotes, but every shell takes double ones."""
    text = path.as_posix()
    if re.fullmatch(r"[\w./:-]+", text):
        return text
    if sys.platform != "win32" and re.search(r'[$`"\\!]', text):
        return shlex.quote(text)
    return f'"{text}"'


def show_table(frame: "pd.DataFrame") -> None:
    table = Table(*map(str, frame.columns), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False)
    for row in frame.itertuples(index=False):
        table.add_row(*map(str, row))
    screen = console()
    screen.width = screen.width if screen.is_terminal else 200  # a log file has no edge to wrap at
    screen.print(table)


def show_answers(answers: Iterable["Answer"]) -> None:
    screen = console()
    for answer in answers:
        text = Text(str(answer))
        text.stylize("bold", 0, len(answer.question))
        screen.print(text, soft_wrap=not screen.is_terminal)


def show_notes(notes: Iterable[str], stderr: bool = False) -> None:
    for note in notes:
        say(f"- {note}", stderr)


def describe(basin: "Basin") -> None:
    from hydroke_torch.basin.climate import coverage, yearly_totals

    area = "not known" if basin.area_km2 is None else f"{basin.area_km2:,.1f} km²"
    latitude = "not known" if basin.latitude is None else basin.latitude
    say(f"{basin.name}: {basin.span}. Area {area}, latitude {latitude}.")
    show_notes(basin.sources)
    show_table(coverage(basin))
    if (totals := yearly_totals(basin)).shape[1] > 1:
        say(
            "Totals in mm. A year with over 10% of its days missing has none; smaller gaps count at the year's mean."
        )
        show_table(totals)
    show_notes(basin.notes)


def summarise(run: "Calibration | Study | Simulation | Comparison | Regional") -> None:
    of_kind: dict[str, Callable] = {"Calibration": _calibration, "Study": _study}
    of_kind |= {"Simulation": _simulation, "Comparison": _comparison, "Regional": _regional}
    of_kind[run.kind](run)


def summarise_batch(batch: "Batch") -> None:
    from hydroke_torch.report.batch_answers import answers
    from hydroke_torch.report.batch_tables import median_skill_table

    finished = batch.summary.drop(batch.failed.index)
    earlier = f", {batch.skipped} of them in an earlier run" if batch.skipped else ""
    say(f"{len(finished)} of {len(batch.summary)} basins finished{earlier}.")
    if len(finished):
        show_answers(answers(batch.pooled, finished, batch.settings))
        show_table(median_skill_table(finished))
    show_notes(batch.notes)
    show_notes((f"{row.name} failed: {row.reason}" for row in batch.failed.itertuples()), stderr=True)
    say(f"Summary: {batch.folder / 'summary.html'}")


def _years(run: "Calibration | Study") -> str:
    period = run.test or run.train
    assert period is not None
    use = "tested on" if run.train and run.test else "fitted to" if run.train else "run over"
    return f"{use} {period.first.year} to {period.last.year}"


def _calibration(run: "Calibration") -> None:
    from hydroke_torch.report import advice, tables

    say(f"{run.basin.name}: {run.model.title}, {_years(run)}.")
    if len(run.metrics):
        show_table(tables.short_skill(run))
    show_table(tables.parameters(run))
    show_notes(advice.cautions(run))


def _study(run: "Study") -> None:
    from hydroke_torch.report import advice, answer, tables

    times = f", trained {len(run.seeds)} times (its seeds)" if len(run.seeds) > 1 else ""
    say(f"{run.basin.name}: {run.design}{times}, {_years(run)}.")
    show_answers(answer.answers(run))
    if run.measured:
        show_answers([answer.neurons(run.measured, None)])
    show_table(tables.short_skill(run))
    show_notes(advice.cautions(run))


def _simulation(run: "Simulation") -> None:
    from hydroke_torch.report import simulation

    say(f"{run.name}: {simulation.titles(run)} with {run.scenario}. {run.headline}")
    show_table(simulation.side_by_side(run) if run.has_several_runs else simulation.changes(run))
    say(simulation.FLOOD_CAUTION)
    show_notes(run.notes)


def _comparison(run: "Comparison") -> None:
    from hydroke_torch.report import comparison

    say(f"{run.name}, on {len(run.series):,} shared test days")
    show_answers(comparison.answers(run))
    show_table(comparison.short_skill(run))
    show_notes(run.notes)


def _regional(run: "Regional") -> None:
    from hydroke_torch.report import regional

    say(" ".join(regional.opening(run)))
    show_table(regional.skill(run))
    show_notes(run.notes)
    show_notes((f"{row.name} failed: {row.reason}" for row in run.failed.itertuples()), stderr=True)
