"""Telling the user how far a long job has got."""

import html
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hydroke_torch.errors import HydrokeError

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""
ProgressOption = Progress | bool | None


def silent(stage: str, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


@contextmanager
def reporting(option: ProgressOption) -> Iterator[Progress]:
    """What a public call does with its `progress` argument: a function is called, and True draws bars.

    In a notebook, so does None.
    """
    if (option is None or option is True) and _in_notebook():
        with _notebook_bar() as progress:
            yield progress
    elif option is True:
        with _bars() as progress:
            yield progress
    elif option is None or option is False:
        yield silent
    elif callable(option):
        yield option
    else:
        raise HydrokeError(f"progress is True, False or a function of (stage, done, total), not {option!r}.")


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


@contextmanager
def _notebook_bar() -> Iterator[Progress]:
    """Plain HTML, which needs no widgets. It goes when the work is done."""
    from IPython.display import HTML, display

    place = display(HTML(""), display_id=True)

    def update(stage: str, done: int, total: int) -> None:
        place.update(
            HTML(
                f'<progress value="{done}" max="{total}"></progress> {html.escape(stage)}: {done} of {total}'
            )
        )

    try:
        yield update
    finally:
        place.update(HTML(""))


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield update
