"""The commands. Heavy imports wait until a command needs them."""

import io
import re
import shlex
import sys
import warnings
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

import hydroke_torch as hk
from hydroke_torch.cli.options import (
    CALIBRATION,
    NETWORK,
    PLACE,
    READING,
    Out,
    Overwrite,
    given,
    with_options,
)
from hydroke_torch.cli.terminal import (
    describe,
    say,
    show_notes,
    show_table,
    summarise,
    summarise_batch,
)
from hydroke_torch.errors import HydrokeError
from hydroke_torch.folders import MANIFEST, check_destination
from hydroke_torch.progress import reporting

app = typer.Typer(
    help="Has a neural network really learned a river's physics?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Files = Annotated[
    list[Path] | None, typer.Argument(help="Daily flow and weather files. Default: the bundled Fulda basin.")
]


def _read(files: list[Path] | None, options: dict[str, Any]) -> Any:
    from hydroke_torch.readers.basin import extra_columns_for

    reading = given(options, PLACE, READING)
    if files:
        return hk.read_basin(
            *files, extra_columns=extra_columns_for(options.get("extra_inputs") or ()), **reading
        )
    if reading:
        raise HydrokeError("Options for reading were given, but no file.")
    return hk.example_basin()


def _new_folder(name: str) -> Path:
    stem = re.sub(r"\W+", "-", name).strip("-").lower()[:80] or "basin"
    candidates = (Path("runs", stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(folder for folder in candidates if not folder.exists())


def _run(job: str, basin: Any, settings: dict[str, Any], out: Path | None, overwrite: bool) -> None:
    check_destination(out or _new_folder(basin.name), overwrite)
    with reporting(True) as progress:
        run = getattr(hk, job)(basin, progress=progress, **settings)
        progress("Drawing the report", 0, 1)
        folder = run.save(out or _new_folder(basin.name), overwrite=overwrite)
        progress("Drawing the report", 1, 1)
    summarise(run)
    say(f"\nReport: {folder / 'report.html'}")


@app.command()
@with_options(PLACE, READING, CALIBRATION, NETWORK)
def study(
    files: Files = None,
    out: Out = None,
    overwrite: Overwrite = False,
    components: Annotated[
        Path | None,
        typer.Option(help="A dated table of measured series, to judge the networks against as well."),
    ] = None,
    checkpoints: Annotated[
        Path | None, typer.Option(help="A folder in which training is saved, to resume from.")
    ] = None,
    **options: Any,
) -> None:
    """Calibrate AWBM, train the network, and ask what its neurons have learned."""
    if (
        out
        and checkpoints
        and checkpoints.resolve().is_relative_to(out.resolve())
        and not (out / MANIFEST).exists()
    ):
        raise HydrokeError(f"--checkpoints lies in --out, which must be new or empty. Put it beside {out}.")
    settings = given(options, CALIBRATION, NETWORK) | {"checkpoints": checkpoints}
    if components:
        from hydroke_torch.readers.series import read_series

        settings["components"] = read_series(components, options["decimal"], options["time_zone"])
    _run("run_study", _read(files, options), settings, out, overwrite)


@app.command()
@with_options(PLACE, READING, CALIBRATION)
def calibrate(files: Files = None, out: Out = None, overwrite: Overwrite = False, **options: Any) -> None:
    """AWBM alone. With every parameter fixed, it simply simulates."""
    _run("calibrate", _read(files, options), given(options, CALIBRATION), out, overwrite)


@app.command()
@with_options(PLACE, READING)
def inspect(
    files: Files = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the daily table, in mm/day and °C.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw the record, its gaps and what was dropped, into this PNG, PDF or SVG."),
    ] = None,
    **options: Any,
) -> None:
    """Show what was read: columns, units, period, gaps and yearly totals."""
    basin = _read(files, options)
    if csv:
        basin.table.to_csv(sys.stdout, float_format="%.12g", lineterminator="\n")
        show_notes(basin.notes, stderr=True)
    else:
        describe(basin)
    if plot:
        from hydroke_torch.report.record_plot import save_record_plot

        save_record_plot(basin, plot)
        say(f"Plot: {plot}", stderr=csv)


@app.command()
@with_options(READING, CALIBRATION, NETWORK)
def batch(
    basins: Annotated[
        Path, typer.Argument(help="A CSV of name,files,area_km2,latitude. Paths are relative to it.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The batch's folder. Default: one under runs/ for this command.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Local processes. Default: one for each core.")] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace basins that were finished with other settings or inputs."),
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(help="A running Dask scheduler: its address or its file.")
    ] = None,
    **options: Any,
) -> None:
    """Study many basins. Run again, it skips those that are finished."""
    settings = given(options, READING, CALIBRATION, NETWORK)
    try:
        with reporting(True) as progress:
            done = hk.run_batch(
                basins,
                out,
                scheduler=scheduler,
                workers=workers,
                overwrite=overwrite,
                progress=progress,
                **settings,
            )
    except KeyboardInterrupt:
        say("Stopped. Finished basins are saved: run this again to go on.", stderr=True)
        raise
    summarise_batch(done)
    raise typer.Exit(1 if len(done.failed) else 0)


@app.command()
def fetch(
    gauge: Annotated[str, typer.Option(help="The USGS gauge's number, such as 03282000.")],
    period: Annotated[str, typer.Option(help="Such as 1959:1989. Include a year for warm-up.")],
    station: Annotated[list[str] | None, typer.Option(help="A NOAA GHCN-Daily station. Repeatable.")] = None,
    list_stations: Annotated[
        bool, typer.Option("--list-stations", help="Only list the stations nearby.")
    ] = False,
    radius: Annotated[float, typer.Option(help="How far to look for stations, in km.")] = 60,
    out: Annotated[Path | None, typer.Option(help="A new folder. Default: the gauge's number.")] = None,
    time_series_id: Annotated[
        str | None, typer.Option(help="Which discharge series, of several. Default: the fullest.")
    ] = None,
    align_days: Annotated[
        bool, typer.Option(help="Move weather that was read in the morning to the day before.")
    ] = True,
    usgs_url: Annotated[str | None, typer.Option(help="A mirror of the USGS Water Data API.")] = None,
    noaa_url: Annotated[str | None, typer.Option(help="A mirror of NOAA's NCEI site.")] = None,
) -> None:
    """Download USGS flow and NOAA weather as files that `study` reads."""
    if list_stations:
        show_table(hk.stations_near(gauge, period, radius_km=radius, usgs_url=usgs_url, noaa_url=noaa_url))
        return
    download = hk.fetch_basin(
        gauge,
        station or (),
        period,
        out,
        time_series_id=time_series_id,
        align_days=align_days,
        usgs_url=usgs_url,
        noaa_url=noaa_url,
    )
    show_notes(download.notes)
    say(f"Next: hydroke study {shlex.join(map(str, download.files))}")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it lacks characters such as √
            stream.reconfigure(errors="replace")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", stderr=True)
    try:
        app(prog_name="hydroke")
    except (HydrokeError, OSError) as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(1)
