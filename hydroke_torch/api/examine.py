"""`examine`: the verdict for anyone's network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from hydroke_torch.api._experiments import Experiments
from hydroke_torch.basin.date_checks import on_dates
from hydroke_torch.basin.periods import Period, PeriodLike, split_periods
from hydroke_torch.basin.record import measured_table, numeric_table, same_river_record
from hydroke_torch.errors import HydrokeError, require_within
from hydroke_torch.experiments.declared_inputs import WEATHER_KINDS, Declaration, parse_declarations
from hydroke_torch.hooks.layer_choice import Layers
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.metrics import skill_table
from hydroke_torch.networks.calling import Forward
from hydroke_torch.networks.inputs import SYMBOLS
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.results.calibration import Calibration, weather_of
from hydroke_torch.results.description import NetworkDescription
from hydroke_torch.results.examination import (
    DEFAULT_NAME,
    Examination,
    examination_of,
    examine_against_series,
    seed_skill,
)
from hydroke_torch.results.settings import check_controls
from hydroke_torch.results.study import Study, scored_days
from hydroke_torch.results.yardsticks import model_yardstick, yardsticks_of
from hydroke_torch.runtime import exact_inference, lending_threads
from hydroke_torch.stores.rules import LEAST_NSE, check_least_nse
from hydroke_torch.verdict.evidence import INPUT, MAIN, Yardstick
from hydroke_torch.verdict.judging import judge

MOST_MEAN_RATIO = 4.0
SAME_RANKS, MOST_RESCALING = 0.9999, 1.25


def examine(
    network: nn.Module | Sequence[nn.Module] | None = None,
    inputs: Any = None,
    components: Calibration | Sequence[Calibration] | Study | pd.DataFrame | pd.Series | None = None,
    *,
    train: PeriodLike,
    test: PeriodLike,
    observed: pd.Series | None = None,
    layer: Layers = None,
    window: int | None = None,
    declare: Mapping[str, Declaration] | None = None,
    dates: Any = None,
    forward: Forward | None = None,
    unit_axis: int | None = None,
    activations: pd.DataFrame | None = None,
    forecast: pd.Series | None = None,
    alternatives: Mapping[str, pd.DataFrame] | None = None,
    least_nse: float | None = LEAST_NSE,
    comparisons: int | None = None,
    controls: int = 0,
    laws: bool = True,
    seed: int = 0,
    name: str = DEFAULT_NAME,
    progress: ProgressOption = None,
) -> Examination:
    """Judge what a trained network has learned of a river's stores.

    Args:
        network: Any torch module, or a list of seeds of one architecture. It is left as it was.
        inputs: A dated table with a row for each day, scaled as the network takes it. Anything else that
            the network takes will do with `dates`, but then `learned` is not asked.
        components: A calibration (or a study's), which brings the weather for the store experiments. Of several, the first is the
            yardstick. A dated table of any series can be `encoded` at most.
        train: The days that the network was trained on, such as "1960:1972".
        test: Days that neither the network nor the calibration was fitted to.
        observed: What the network was trained on. Beside a calibration, it and the forecast are in mm/day.
        layer: The name of the layer to judge, or several. "lstm:cell" means an LSTM's cell states. By default, the
            last hidden layer that can be recorded. A network with none still gets its stores and its laws.
        window: The days that the network sees for each day's flow. It gets (batch, window, inputs), and returns a flow
            for each of those days or for the last. Without it, it gets the whole record, and returns a flow a day.
        declare: What the columns are, as {"Q1": ("flow", 1), "radiation": "weather"}: a kind, or a kind and
            its days back. The kinds are rain, pet, et, temperature, rain_mm, temperature_c, flow, weather, calendar
            and state. Constant columns, and those named as the first four kinds or as by `lagged_inputs`, need no declaring.
        dates: The day of each row or window, where `inputs` is no dated table.
        forward: `forward(network, inputs)` replaces the plain call, and returns one flow a day.
        unit_axis: The axis of the layer's units, where its shape leaves that open.
        activations: A dated table of units, in place of a network.
        forecast: The forecast that goes with `activations`.
        alternatives: Other estimates of the components, by name.
        least_nse: A network that fits worse than this gets no verdict, and is not tested for stores.
        comparisons: The number of tests to correct for, in place of the number of components.
        controls: The most untrained networks of each kind, such as 200. They are slow, and only `encoded` needs them.
        laws: Beside a calibration, check the laws of water too.
        seed: For the controls and the resampling.
        name: The report's title.
        progress: True for bars, or a function of a stage's name, the steps done and the steps in all.

    Returns:
        An `Examination`, whose `verdicts` has a row for each component, and `metrics` the skill.

    Example:
        >>> fit = hk.calibrate(basin, train="1960:1972", test="1977:1989")
        >>> found = hk.examine(lstm, inputs, fit, observed=flow, layer="lstm:cell", train=fit.train, test=fit.test)
    """
    if components is None or (network is None) == (activations is None):
        raise HydrokeError("Give components, and either a network with its inputs or a table of activations.")
    check_controls(controls)
    check_least_nse(least_nse)
    require_within("comparisons", 1 if comparisons is None else comparisons, 1, 1000)
    if {MAIN, INPUT} & set(alternatives or ()):
        raise HydrokeError(f"An alternative cannot be named {MAIN!r} or {INPUT!r}.")
    others = {
        key: Yardstick(numeric_table(table, "components")) for key, table in (alternatives or {}).items()
    }
    calibrations = _calibrations_among(components)
    components = calibrations[0] if calibrations else components
    flow = None if observed is None else numeric_table(observed, "observed").iloc[:, 0]
    if isinstance(components, Calibration) and flow is not None:
        _check_mm_per_day(flow, components)
    if isinstance(inputs, pd.DataFrame) and dates is not None and len(dates) == len(inputs):
        inputs, dates = inputs.set_axis(pd.Index(dates)), None
    table = numeric_table(inputs, "inputs") if isinstance(inputs, pd.DataFrame) else None
    declarations = parse_declarations(declare or {}, pd.Index([]) if table is None else table.columns)

    with lending_threads(), exact_inference(), reporting(progress) as report:
        if network is None:
            predicted = None if forecast is None else numeric_table(forecast, "forecast").iloc[:, 0]
            recorded = RecordedNetworks.of_activations(
                numeric_table(activations, "activations"), predicted, flow
            )
        else:
            networks = as_networks(network)
            recorder = Recorder.of(
                networks[0], inputs, layer, dates=dates, forward=forward, unit_axis=unit_axis, window=window
            )
            recorded = RecordedNetworks.of_networks(networks, _on_plain_dates(recorder), flow, table, window)
            _check_gaps_stay_local(recorded)

        usable = recorded.usable_days()
        periods = split_periods(usable, train, test)
        first, last = recorded.dates[[0, -1]]
        periods = periods[0], Period(max(periods[1].first, first), min(periods[1].last, last))
        days = usable[periods[0].covers(usable)], usable[periods[1].covers(usable)]
        judging: dict[str, Any] = {
            "shown_inputs": table,
            "controls": controls,
            "comparisons": comparisons,
            "least_nse": least_nse,
            "seed": seed,
            "progress": report,
        }
        if calibrations:
            for one in calibrations:
                _check_unseen(one, periods[1])
            experiments = Experiments.on_calibrations(calibrations, flow, periods)
            experiments = experiments.with_networks(recorded, declarations, gives_mm=False)
            found = examine_against_models(
                recorded, experiments, calibrations, name, periods, days, others, laws=laws, **judging
            )
        else:
            measured, notes = measured_table(components, "components")
            weather = _weather_among(table)
            found = examine_against_series(
                recorded, measured, name, periods, days, notes, others, weather=weather, **judging
            )
        if network is not None:
            description = NetworkDescription.of(recorded, _takes_past_flow(table, declarations))
            found = replace(found, description=description, notes=(*found.notes, description.units_note))
    return _with_skill(replace(found, calibrations=tuple(calibrations)), recorded)


def _with_skill(found: Examination, recorded: RecordedNetworks) -> Examination:
    """With every model's flow, scored on the days that they all have."""
    if recorded.observed is None or recorded.recordings[0].forecast is None:
        return found
    observed = recorded.observed.asfreq("D")
    flows = {one.model.name: one.series[one.model.name] for one in found.calibrations}
    flows |= {"network": recorded.forecast(), "persistence": observed.shift(1)}
    series = observed.to_frame("observed").assign(period="", **flows).rename_axis("date")
    scored = series.notna().all(axis=1) & series.index.isin(recorded.usable_days())
    for one in found.calibrations:
        scored &= series.index.isin(one.components.index)
    for name, period in (("train", found.train), ("test", found.test)):
        series.loc[scored & period.covers(series.index), "period"] = name
    days = scored_days(series)
    if not all(map(len, days)):
        return found
    metrics = skill_table(series, list(flows))
    return replace(found, series=series, metrics=metrics, seeds=seed_skill(recorded, *days))


def examine_against_models(
    recorded: RecordedNetworks,
    experiments: Experiments,
    calibrations: Sequence[Calibration],
    name: str,
    periods: tuple[Period, Period],
    days: tuple[pd.Index, pd.Index],
    alternatives: Mapping[str, Yardstick],
    *,
    laws: bool,
    progress: Progress,
    least_nse: float | None = LEAST_NSE,
    compared: pd.DataFrame | None = None,
    **judging: Any,
) -> Examination:
    """The store experiments, the probes and perhaps the laws. The first calibration is the yardstick.

    The units are correlated with `compared`, by default its components. `judging` are options of `judge`.
    """
    main, *opinions = calibrations
    yardsticks = yardsticks_of(main, recorded.observed) | dict(alternatives)
    yardsticks |= {one.model.title: model_yardstick(one) for one in opinions}
    stores, measured = experiments.stores(least_nse, progress)
    judging |= {"weather": weather_of(main), "stores": measured, "least_nse": least_nse}
    findings = judge(recorded, yardsticks, days, progress=progress, **judging)
    compared = yardsticks[MAIN].components if compared is None else compared
    found = examination_of(recorded, findings, name, periods, days, compared)
    return replace(found, stores=stores, laws=experiments.laws(progress) if laws else None)


def _calibrations_among(components: Any) -> Sequence[Calibration]:
    if isinstance(components, Study | Calibration):
        return components.calibrations
    if not (isinstance(components, list | tuple) and all(isinstance(one, Calibration) for one in components)):
        return ()
    if len({one.model.name for one in components}) < len(components) or any(
        not same_river_record(one.basin, components[0].basin) for one in components
    ):
        raise HydrokeError("Several calibrations must be of different models, on one record.")
    return components


def as_networks(network: Any) -> list[nn.Module]:
    networks = list(network) if isinstance(network, list | tuple) else [network]
    if not networks or not all(isinstance(one, nn.Module) for one in networks):
        advice = (
            " For a study's own networks, call study.examine(table)." if isinstance(network, Study) else ""
        )
        raise HydrokeError(
            f"Expected a torch module or a list of them, not {type(network).__name__}.{advice}"
        )
    return networks


def _on_plain_dates(recorder: Recorder) -> Recorder:
    days = on_dates(pd.DataFrame(index=recorder.dates), "The inputs (or `dates`)").index
    if not recorder.dates.is_monotonic_increasing:
        raise HydrokeError("The inputs must be in order of date, oldest first.")
    return replace(recorder, inputs=replace(recorder.inputs, dates=days))


def _check_gaps_stay_local(recorded: RecordedNetworks) -> None:
    if recorded.inputs is None or recorded.window or recorded.recordings[0].forecast is None:
        return
    complete = recorded.inputs.notna().all(axis=1).to_numpy()
    spoiled = complete & np.isnan(recorded.recordings[0].forecast)
    if not complete.all() and spoiled.sum() > 0.5 * complete[complete.argmin() :].sum():
        raise HydrokeError(
            f"The inputs have a gap on {recorded.dates[complete.argmin()].date()}, and the network carries that NaN on "
            "through the days after it. Fill the gap, or cut the inputs short."
        )


def _takes_past_flow(inputs: pd.DataFrame | None, declarations: Mapping[str, tuple[str, int]]) -> bool:
    by_name = inputs is not None and any(name.startswith(f"{SYMBOLS['flow']}(t-") for name in inputs)
    return by_name or any(kind == "flow" for kind, _ in declarations.values())


def _weather_among(inputs: pd.DataFrame | None) -> pd.DataFrame | None:
    names = [] if inputs is None else [name for name in inputs if name.casefold() in WEATHER_KINDS]
    return inputs[names] if inputs is not None and names else None


def _check_unseen(calibration: Calibration, test: Period) -> None:
    train = calibration.train
    if train and calibration.fit.history is not None and train.overlaps(test):
        raise HydrokeError(
            f"The calibration was fitted on {train}, which overlaps the test period {test}. "
            "Calibrate with the network's own train and test periods."
        )


def _check_mm_per_day(observed: pd.Series, calibration: Calibration) -> None:
    """In any other unit, every effect would be wrong by a factor."""
    series = calibration.series
    own = series["observed"] if series["observed"].notna().any() else series[calibration.model.name]
    both = pd.DataFrame({"given": observed, "own": own}).dropna()
    if both.empty:
        raise HydrokeError(
            f"`observed` shares no day with the calibration's record, {calibration.basin.span}."
        )
    given, expected = both.mean()
    # The same record in other numbers is plain at a much smaller difference than another record is.
    same_record = both["given"].corr(both["own"], method="spearman") > SAME_RANKS
    most = MOST_RESCALING if same_record else MOST_MEAN_RATIO
    sizes = [both.mean(), both.std()] if same_record else [both.mean()]
    rescaled = any(not size["own"] / most <= size["given"] <= size["own"] * most for size in sizes)
    if rescaled or (both["given"] < -0.01 * expected).mean() > 0.05:
        raise HydrokeError(
            f"`observed` is not in mm/day: it runs from {both['given'].min():.3g} to {both['given'].max():.3g} with a "
            f"mean of {given:.3g}, where the calibration's flow has a mean of {expected:.3g} and reaches "
            f"{both['own'].max():.3g}. Give it in mm/day, and a `forward` that turns the network's output into mm/day."
        )
