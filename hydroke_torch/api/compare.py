"""`compare`: runs of one basin, side by side."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.api._experiments import table_of_laws
from hydroke_torch.api.load_study import load_study
from hydroke_torch.errors import HydrokeError, require_within
from hydroke_torch.metrics import interval, resampled_scores, skill_with_intervals
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.examination import DEFAULT_NAME, Examination, on_weather_alone
from hydroke_torch.results.fitness import fitness_row
from hydroke_torch.results.modelled import Modelled, examination_in, series_of
from hydroke_torch.results.study import Study
from hydroke_torch.verdict.tables import STORM_FIGURES

MOST_RUNS = 12
FEWEST_DAYS = 60
SCORES = ("nse", "kge", "bias")
_VERDICT_COLUMNS = ["component", "verdict", "marginal", *STORM_FIGURES, "seeds_tested"]

Runs = dict[str, Modelled]
Sources = dict[str, tuple[Modelled, str]]
"""For each model that is compared, its run and its column there."""


def compare(*runs: Any, seed: int = 0, show_unit: str | None = None) -> Comparison:
    """Compare studies, examinations or calibrations of one basin, on the test days that they all have.

    Args:
        *runs: Two to twelve results or their folders, or one list of them, or a dictionary that names them.
        seed: For resampling the years.
        show_unit: The unit of flow in the report, such as "m3/s". By default, the first run's.

    Returns:
        A `Comparison`: skill, the differences with 90% intervals, and the verdicts and effects.

    Example:
        >>> both = hk.compare({"6-4-1": mlp, "LSTM": lstm})
        >>> both.differences
    """
    named = _named(runs[0] if len(runs) == 1 and isinstance(runs[0], Mapping | list | tuple) else runs)
    require_within("The number of runs to compare", len(named), 2, MOST_RUNS)
    require_within("The seed", seed, 0, 2**32 - 1)
    observed = _shared_flow(named)
    sources = _sources(named, observed.index)
    flows = pd.DataFrame(
        {name: series_of(run).loc[observed.index, model] for name, (run, model) in sources.items()}
    )
    metrics = pd.DataFrame(
        {"model": name, **skill_with_intervals(observed, flow, seed)} for name, flow in flows.items()
    )
    differences = _differences(observed, flows, metrics.set_index("model"), seed)
    notes = []
    if differences["low"].isna().all():
        notes.append("The shared test days span too few years to give the differences an interval.")
    if len({run.train for run in named.values() if run.train}) > 1:
        notes.append(
            "The runs were trained on different periods, which is part of any difference between them."
        )
    if not all(run.basin.table.equals(next(iter(named.values())).basin.table) for run in named.values()):
        notes.append("The runs share their flow on these days, but the rest of their records differs.")
    notes += [
        f"{name} was made before the store experiments, so nothing in it counts as learned. Run it again."
        for name, run in named.items()
        if isinstance(run, Study) and run.stores is None
    ]
    notes += _notes_on_verdicts(named)
    basin = next(iter(named.values())).shown_in(show_unit).basin
    return Comparison(
        name=basin.name,
        flow_unit=basin.flow_unit,
        flow_factor=basin.flow_factor,
        runs=pd.DataFrame(_description(name, run) | {"release": run.release} for name, run in named.items()),
        series=pd.concat([observed, flows], axis=1),
        metrics=metrics,
        differences=differences,
        verdicts=_verdicts(named),
        fitness=_fitness(sources, observed, flows),
        notes=tuple(notes),
    )


def _notes_on_verdicts(runs: Runs) -> list[str]:
    """What keeps the networks' verdicts from being like for like."""
    examinations = {
        name: examination_in(run) for name, run in runs.items() if not isinstance(run, Calibration)
    }
    notes = [
        f"{name}: {caution}"
        for name, found in examinations.items()
        if found.description
        for caution in found.description.cautions
    ]
    without = [name for name, found in examinations.items() if not found.findings.control_count]
    if 0 < len(without) < len(examinations):
        notes.append(
            f"No untrained networks were drawn for {', '.join(without)}, so nothing there could be “encoded”."
        )
    return notes


def _named(given: Any) -> Runs:
    """The runs by name. A folder lends its name, and a result that of its network or model. Names that repeat are numbered."""
    sources = list(given.values() if isinstance(given, Mapping) else given)
    runs = [load_study(one) if isinstance(one, str | Path) else one for one in sources]
    for run in runs:
        if not isinstance(run, Modelled):
            raise HydrokeError(
                f"Only studies, examinations and calibrations can be compared, not {type(run).__name__}."
            )
        if isinstance(run, Examination) and (run.series is None or not run.calibrations):
            raise HydrokeError(
                f"{run.name} has no flow in mm/day to be compared by. Examine it again, with a calibration as the "
                "components and with `observed`."
            )
    names = (
        [str(name) for name in given]
        if isinstance(given, Mapping)
        else list(map(_default_name, sources, runs))
    )
    counts = Counter([*names, "observed", "date"])
    return {
        f"{name} ({n})" if counts[name] > 1 else name: run
        for n, (name, run) in enumerate(zip(names, runs, strict=True), 1)
    }


def _default_name(source: Any, run: Modelled) -> str:
    if isinstance(source, str | Path):
        return Path(source).resolve().name
    if isinstance(run, Examination) and run.name != DEFAULT_NAME:
        return run.name
    return run.model.title if isinstance(run, Calibration) else run.design


def _shared_flow(runs: Runs) -> pd.Series:
    for name, run in runs.items():
        if run.test is None:
            raise HydrokeError(
                f"{name} was fitted to its whole record, so it has no test days to be compared on."
            )
    tested = pd.DataFrame(
        {name: series_of(run).query("period == 'test'")["observed"] for name, run in runs.items()}
    )
    shared = tested.dropna()
    if len(shared) < FEWEST_DAYS:
        counts = ", ".join(f"{name} has {count:,}" for name, count in tested.count().items())
        raise HydrokeError(
            f"The runs share {len(shared)} test days ({counts}), and {FEWEST_DAYS} are needed."
        )
    first = shared.iloc[:, 0]
    for name, flow in shared.items():
        differs = ~np.isclose(flow, first, rtol=1e-6, atol=1e-9)
        if differs.any():
            raise HydrokeError(
                f"{shared.columns[0]} and {name} are not of one basin, or were read with different areas: their "
                f"observed flow differs on {shared.index[differs][0].date()}."
            )
    return first.rename("observed").rename_axis("date")


def _sources(runs: Runs, days: pd.Index) -> Sources:
    """Each run's own model, and then the studies' water-balance models that are not there yet."""
    sources = {
        name: (run, run.model.name if isinstance(run, Calibration) else "network")
        for name, run in runs.items()
    }
    studies = {name: run for name, run in runs.items() if not isinstance(run, Calibration)}
    for name, study in studies.items():
        for model in (calibration.model for calibration in study.calibrations):
            flow = series_of(study).loc[days, model.name]
            if not any(flow.equals(series_of(run).loc[days, other]) for run, other in sources.values()):
                title = f"{model.title} of {name}" if model.title in sources else model.title
                sources[title] = study, model.name
    return sources


def _fitness(sources: Sources, observed: pd.Series, flows: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, (run, model) in sources.items():
        if not isinstance(run, Calibration):
            laws = run.laws.table if run.laws else None
            given_past_flow = model == "network" and run.takes_past_flow
        else:
            laws, given_past_flow = table_of_laws(run), False
        rows.append({"model": name} | fitness_row(observed, flows[name], laws, model, given_past_flow))
    return pd.DataFrame(rows)


def _differences(observed: pd.Series, flows: pd.DataFrame, scores: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each pair's difference in skill. Every model is scored on the same draws of years, so that what they share cancels."""
    draws = {name: resampled_scores(observed, flow, seed) for name, flow in flows.items()}
    rows = []
    for first, second in combinations(flows, 2):
        for score in SCORES:
            low, high = interval(draws[second][score] - draws[first][score])
            difference = scores.loc[second, score] - scores.loc[first, score]
            rows.append((first, second, score, difference, low, high, bool(low > 0 or high < 0)))
    return pd.DataFrame(rows, columns=["first", "second", "score", "difference", "low", "high", "clear"])


def _description(name: str, run: Modelled) -> dict[str, Any]:
    if isinstance(run, Calibration):
        return {
            "run": name,
            "model": run.model.title,
            "inputs": "weather",
            "train": str(run.train or ""),
            "seeds": 0,
        }
    if isinstance(run, Study):
        lags = Counter(column for column, _ in run.networks.forecaster.scaling.lags)
    else:
        lags = Counter(run.description.inputs if run.description else ())
    assert run.seeds is not None
    alone = on_weather_alone(examination_in(run))
    return {
        "run": name,
        "model": run.design,
        "inputs": ", ".join(
            f"{column} ({count} days)" if count > 1 else column for column, count in lags.items()
        ),
        "train": str(run.train),
        "seeds": len(run.seeds),
        "worst_seed_nse": run.seeds["test_nse"].min(),
        "best_seed_nse": run.seeds["test_nse"].max(),
        "nse_on_weather": alone.nse if alone else np.nan,
    }


def _verdicts(runs: Runs) -> pd.DataFrame | None:
    tables = [
        run.opinions.assign(run=name)[["run", "yardstick", *_VERDICT_COLUMNS]]
        for name, run in runs.items()
        if not isinstance(run, Calibration)
    ]
    return pd.concat(tables, ignore_index=True) if tables else None
