"""The commands. Heavy imports wait until a command needs them."""

import io
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import hydroke_torch as hk
from hydroke_torch.cli.options import (
    CALIBRATION,
    DATA_SET,
    JUDGING,
    NETWORK,
    PLACE,
    READING,
    TRAINING,
    Attributes,
    Basins,
    KeepAttributes,
    Out,
    Overwrite,
    OverwriteBasins,
    Report,
    Reports,
    Scheduler,
    ShowUnit,
    Workers,
    given,
    share_or_names,
    with_options,
)
from hydroke_torch.cli.terminal import (
    as_argument,
    describe,
    say,
    show_notes,
    show_table,
    summarise,
    summarise_batch,
)
from hydroke_torch.disk.claiming import claimed_under_runs
from hydroke_torch.errors import AreaNeeded, HydrokeError
from hydroke_torch.process import preloading_workers, set_up_this_process
from hydroke_torch.progress import Progress, reporting
from hydroke_torch.run_folder.manifest import MANIFEST, REPORT
from hydroke_torch.run_folder.replacing import claimed_for_a_run

app = typer.Typer(
    help="Has a neural network really learned a river's physics?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Files = Annotated[
    list[Path] | None, typer.Argument(help="Daily flow and weather files. Default: the bundled Fulda basin.")
]


def _read(files: list[Path] | None, options: dict[str, Any]) -> "hk.Basin":
    from hydroke_torch.networks.inputs import extra_columns_for

    reading = given(options, PLACE, READING)
    if files:
        extra_columns = extra_columns_for(options.get("extra_inputs") or ())
        return hk.read_basin(*files, extra_columns=extra_columns, **reading)
    if reading:
        raise HydrokeError("Options for reading were given, but no file.")
    return hk.example_basin()


def _read_components(path: Path, files: list[Path] | None, options: dict[str, Any]) -> Any:
    """The measured series, read with the reading options. Those that are for it alone are taken out of `options`."""
    from hydroke_torch.readers.read_basin import SERIES_OPTIONS, read_series
    from hydroke_torch.readers.sheet import meant_for

    own = {name: value for name, value in given(options, READING).items() if name in SERIES_OPTIONS}
    if not files:
        options |= dict.fromkeys(SERIES_OPTIONS)
    elif (column := own.get("date_column")) and meant_for(str(path), column) != column:
        options["date_column"] = None
    return read_series(path, **own)


def _run(
    job: Callable[[Progress], Any], name: str, out: Path | None, overwrite: bool, report: bool = True
) -> None:
    from hydroke_torch.run_folder.saving import save_run

    claim = claimed_for_a_run(out, overwrite) if out else claimed_under_runs(name)
    stage = "Drawing the report" if report else "Saving"
    with ExitStack() as claims, reporting(True) as progress:
        folder = claims.enter_context(claim)
        run = job(progress)
        if not out and folder.exists():  # taken during the work, as by --checkpoints
            folder = claims.enter_context(claimed_under_runs(name))
        progress(stage, 0, 1)
        save_run(run, folder, overwrite and out is not None, report)
        progress(stage, 1, 1)
    summarise(run)
    say(f"\nReport: {folder / REPORT}" if report else f"\nSaved in {folder}")


def _run_many(call: str, basins: Path, out: Path | None, **options: Any) -> None:
    """`call` is only a name, since the workers' imports must start before ours."""
    workers = preloading_workers() if options["scheduler"] is None else nullcontext()
    try:
        with workers, reporting(True) as progress:
            done = getattr(hk, call)(basins, out, progress=progress, **options)
    except KeyboardInterrupt:
        say("Stopped. Finished basins are saved: run this again to go on.", stderr=True)
        raise
    summarise_batch(done)
    raise typer.Exit(1 if len(done.failed) else 0)


@app.command()
@with_options(PLACE, READING, CALIBRATION, NETWORK)
def study(
    files: Files = None,
    out: Out = None,
    overwrite: Overwrite = False,
    report: Report = True,
    show_unit: ShowUnit = None,
    components: Annotated[
        Path | None,
        typer.Option(help="A dated table of measured series, to judge the networks against as well."),
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(help="A saved run whose calibration is used again. With no files, so is its record."),
    ] = None,
    checkpoints: Annotated[
        Path | None, typer.Option(help="A folder in which training is saved, to resume from.")
    ] = None,
    **options: Any,
) -> None:
    """Calibrate a water-balance model, train a network, and ask what it has learned.

    With --paper, it is the study of Vidyarthi & Jain (2023).
    """
    lies_in_out = bool(out and checkpoints and checkpoints.resolve().is_relative_to(out.resolve()))
    if out and lies_in_out and not (out / MANIFEST).exists():
        raise HydrokeError(f"--checkpoints lies in --out, which must be new or empty. Put it beside {out}.")
    settings: dict[str, Any] = given(options, CALIBRATION, NETWORK) | {"checkpoints": checkpoints}
    if components:
        settings["components"] = _read_components(components, files, options)
    earlier = hk.load_study(calibration) if calibration else None
    if earlier and not hasattr(earlier, "basin"):
        raise HydrokeError(f"{calibration} holds no calibration.")
    reads_a_record = files or given(options, PLACE, READING)
    basin = earlier.basin if earlier and not reads_a_record else _read(files, options)
    settings["calibration"] = earlier
    _run(
        lambda progress: hk.run_study(basin, progress=progress, show_unit=show_unit, **settings),
        basin.name,
        out,
        overwrite,
        report,
    )


@app.command()
@with_options(PLACE, READING, CALIBRATION)
def calibrate(
    files: Files = None,
    out: Out = None,
    overwrite: Overwrite = False,
    show_unit: ShowUnit = None,
    whole_record: Annotated[
        bool, typer.Option("--whole-record", help="Fit to every year, and test on none.")
    ] = False,
    **options: Any,
) -> None:
    """A water-balance model alone. With every parameter fixed, it simply simulates."""
    basin = _read(files, options)
    settings: dict[str, Any] = given(options, CALIBRATION) | {
        "whole_record": whole_record,
        "show_unit": show_unit,
    }
    _run(lambda progress: hk.calibrate(basin, progress=progress, **settings), basin.name, out, overwrite)


@app.command()
@with_options(PLACE, READING)
def simulate(
    run: Annotated[Path, typer.Argument(help="The folder of a calibration, a study or a regional network.")],
    files: Annotated[
        list[Path] | None, typer.Argument(help="Other daily weather. Default: the run's own.")
    ] = None,
    rain: Annotated[str | None, typer.Option(help="A change such as +10%.")] = None,
    pet: Annotated[
        str | None, typer.Option(help="A change such as -5%. Default: what a warming gives.")
    ] = None,
    temperature: Annotated[str | None, typer.Option(help="A change in °C, such as +2.")] = None,
    model: Annotated[str | None, typer.Option(help="Run only this one, such as gr4j or network.")] = None,
    attributes: Annotated[
        list[Path] | None,
        typer.Option(help="For a regional network, a table with the basin's row. Repeatable."),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    show_unit: ShowUnit = None,
    **options: Any,
) -> None:
    """Run a saved run's models on other weather or in a changed climate, side by side."""
    from hydroke_torch.api.simulate import Simulated
    from hydroke_torch.basin.other_weather import ClimateChange
    from hydroke_torch.readers.attributes import AttributeTables

    if out and out.resolve() == run.resolve():
        raise HydrokeError(
            "--out would replace the run that is simulated. Give the simulation a folder of its own."
        )
    opened = Simulated.open(run)
    own = opened.calibrations[0].basin if opened.calibrations else None
    if not own and not files:
        raise HydrokeError(
            "A regional network has no record of its own. Give a file of weather, with --area and --latitude."
        )
    if not own:
        options["extra_inputs"] = getattr(opened.run.settings, "extra_inputs", ())
    try:
        weather = _read(files, options) if files or given(options, PLACE, READING) else None
    except AreaNeeded:  # for a flow that came with the weather
        weather = _read(files, options | {"area_km2": own and own.area_km2})
    climate, place = ClimateChange.of(rain, pet, temperature), own or weather
    assert place is not None
    tables = AttributeTables.of(attributes, (), given(options, READING)) if attributes else None
    _run(
        lambda _: opened.under(weather, climate, model, tables, show_unit),
        f"{place.name} simulation",
        out,
        overwrite,
    )


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(help="The folders of studies or calibrations of one basin.")],
    out: Out = None,
    overwrite: Overwrite = False,
    show_unit: ShowUnit = None,
) -> None:
    """Set runs of one basin side by side: skill on the same days, and verdicts."""
    if out and out.resolve() in [run.resolve() for run in runs]:
        raise HydrokeError("--out would replace one of the runs. Give the comparison a folder of its own.")
    _run(lambda _: hk.compare(runs, show_unit=show_unit), "comparison", out, overwrite)


@app.command("report")
def draw_reports(
    runs: Annotated[list[Path], typer.Argument(help="The folders of saved runs.")], show_unit: ShowUnit = None
) -> None:
    """Draw the report of a saved run, or draw it again."""
    for run in runs:
        say(f"Report: {hk.draw_report(run, show_unit=show_unit)}")


@app.command()
def paper(
    run: Annotated[Path, typer.Argument(help="The folder of a saved run, or of one basin of a batch.")],
    out: Annotated[
        Path | None, typer.Option(help="A new folder. Default: the run's name with -paper.")
    ] = None,
    all_figures: Annotated[
        bool, typer.Option("--all-figures", help="Add the report's other figures.")
    ] = False,
    show_unit: ShowUnit = None,
) -> None:
    """Write a paper's tables, figures, captions, methods and references."""
    folder = out or run.resolve().with_name(f"{run.resolve().name}-paper")
    folder = hk.load_study(run).shown_in(show_unit).save_for_paper(folder, all_figures=all_figures)
    say(f"Material for a paper: {folder}")


@app.command()
@with_options(PLACE, READING)
def inspect(
    files: Files = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the daily table, in mm/day and °C.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw the record, its gaps and what was dropped, into this PNG, PDF or SVG."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file of --plot.")] = False,
    **options: Any,
) -> None:
    """Show what was read: columns, units, period, gaps and yearly totals."""
    basin = _read(files, options)
    if plot:  # first, so that nothing is printed if it is refused
        from hydroke_torch.report.record_plot import save_record_plot

        save_record_plot(basin, plot, overwrite=overwrite)
    if csv:
        basin.table.to_csv(sys.stdout, float_format="%.12g", lineterminator="\n")
        show_notes(basin.notes, stderr=True)
    else:
        describe(basin)
    if plot:
        say(f"Plot: {plot}", stderr=csv)


@app.command()
@with_options(READING, CALIBRATION, NETWORK)
def batch(
    basins: Basins,
    out: Annotated[
        Path | None, typer.Option(help="The batch's folder. Default: one under runs/ for this command.")
    ] = None,
    regional: Annotated[
        bool, typer.Option("--regional", help="Train one network on all the basins: an LSTM, or stores.")
    ] = False,
    attributes: Attributes = None,
    keep_attributes: KeepAttributes = None,
    workers: Workers = None,
    overwrite: OverwriteBasins = False,
    reports: Reports = True,
    scheduler: Scheduler = None,
    show_unit: ShowUnit = None,
    **options: Any,
) -> None:
    """Study many basins. Run again, it skips those that are finished."""
    settings = given(options, READING, CALIBRATION, NETWORK) | ({"show_unit": show_unit} if show_unit else {})
    cluster = {"scheduler": scheduler, "workers": workers, "overwrite": overwrite, "reports": reports}
    tables = {"attributes": attributes or (), "keep_attributes": keep_attributes or ()}
    _run_many("run_batch", basins, out, regional=regional, **tables, **cluster, **settings)


@app.command()
@with_options(READING, TRAINING)
def train(
    basins: Basins,
    out: Out = None,
    network: Annotated[str, typer.Option(help="stores or lstm.")] = "stores",
    attributes: Attributes = None,
    keep_attributes: KeepAttributes = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(
            help="Basins to keep out of training and score as ungauged: a share such as 0.2, or names. Repeatable."
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Also calibrate this in each basin, to compare: awbm, gr4j or hbv.")
    ] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Train one network on many basins, for gauged and ungauged use. It gives skill, and no verdicts."""
    from hydroke_torch.batch.train_regional import train_and_save

    regional, folder = train_and_save(
        basins,
        out,
        given(options, READING, TRAINING) | {"network": network, "model": model},
        attributes=attributes or (),
        keep_attributes=keep_attributes or (),
        hold_out=share_or_names(hold_out or []),
        workers=workers,
        overwrite=overwrite,
        progress=True,
    )
    summarise(regional)
    say(f"\nReport: {folder / REPORT}")
    raise typer.Exit(1 if len(regional.failed) else 0)


@app.command()
@with_options(DATA_SET, JUDGING)
def examine(
    run_dir: Annotated[Path, typer.Argument(help="A neuralhydrology run folder, with its config.yml.")],
    out: Annotated[
        Path | None, typer.Option(help="The batch's folder. Default: one under runs/ for this run.")
    ] = None,
    epoch: Annotated[int | None, typer.Option(help="Whose weights. Default: the last.")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The data set, if it has moved.")] = None,
    basin_file: Annotated[
        Path | None, typer.Option(help="The basins to judge. Default: the run's test basins.")
    ] = None,
    declare: Annotated[
        list[str] | None,
        typer.Option(
            help="What a column is, as 'P=rain' or 'Y=flow'. docs/networks.md lists the kinds. Repeatable."
        ),
    ] = None,
    workers: Workers = None,
    overwrite: OverwriteBasins = False,
    reports: Reports = True,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Judge a neuralhydrology run in each of its basins."""
    pairs = (item.rpartition("=") for item in declare or ())
    kinds = {name: kind for name, _, kind in pairs}
    where = {"epoch": epoch, "data_dir": data_dir, "basin_file": basin_file, "declare": kinds}
    cluster = {"scheduler": scheduler, "workers": workers, "overwrite": overwrite, "reports": reports}
    settings = given(options, DATA_SET, JUDGING)
    _run_many("examine_neuralhydrology", run_dir, out, **where, **cluster, **settings)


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
    say(f"Next: hydroke study {' '.join(map(as_argument, download.files))}")


def main() -> None:
    set_up_this_process()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it lacks characters such as √
            stream.reconfigure(errors="replace")
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", stderr=True)
    try:
        app(prog_name="hydroke")
    except (HydrokeError, OSError) as error:
        say(f"Error: {error}", stderr=True)
        sys.exit(1)
