"""The days that a run's weights have been trained on, in it or in the runs that it came from, and the days to test on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from hydroke_torch.basin.periods import Period, PeriodLike, parse_period
from hydroke_torch.errors import HydrokeError
from hydroke_torch.neuralhydrology.config import read_keys
from hydroke_torch.neuralhydrology.files import CONTINUED, FOLDERS_UP, is_there, may_share_scaler


@dataclass(frozen=True)
class RunPeriods:
    """The `train` period for the water-balance model, and a `test` period that the weights have never seen."""

    train: Period
    test: Period
    notes: tuple[str, ...]

    @classmethod
    def of(cls, folder: Path, keys: Mapping[str, Any], test: PeriodLike | None) -> "RunPeriods":
        own = _training_periods(folder, keys)
        train = max(own, key=lambda period: period.last - period.first)
        tested = parse_period(test) if test else _own_test_period(folder, keys)
        notes = []
        if len(own) > 1:
            notes.append(f"The run has {len(own)} training periods. The longest, {train}, stands for them.")
        if any(period.overlaps(tested) for period in _periods(folder, keys, "validation")):
            notes.append(
                "The test period overlaps the run's validation period. "
                "If that chose the epoch or the settings, the skill is flattered."
            )
        runs = dict(_with_earlier_runs(folder, keys, {folder}, notes))
        for run, its_keys in runs.items():
            for trained in _training_periods(run, its_keys):
                if trained.overlaps(tested):
                    where = "trained" if run == folder else "also trained"
                    raise HydrokeError(
                        f"The weights were {where} on {trained}, in {run.name}, which overlaps the test period "
                        f"{tested}. Give other years with --test."
                    )
        return cls(train, tested, tuple(notes))


def _periods(folder: Path, keys: Mapping[str, Any], name: str) -> list[Period]:
    """The stretches from each `name`_start_date to its end date."""
    written = [keys.get(f"{name}_{end}_date", []) for end in ("start", "end")]
    if [] in written:
        return []
    try:
        starts, ends = (
            pd.to_datetime(days if isinstance(days, list) else [days], format="%d/%m/%Y") for days in written
        )
        return [parse_period(pair) for pair in zip(starts, ends, strict=True)]
    except (ValueError, TypeError):
        raise HydrokeError(
            f"Cannot read the {name} dates of {folder / 'config.yml'}, {written[0]} to {written[1]}. "
            "Each start needs a later end, written as 30/09/1999."
        ) from None


def _training_periods(folder: Path, keys: Mapping[str, Any]) -> list[Period]:
    periods = _periods(folder, keys, "train")
    if not periods or "per_basin_train_periods_file" in keys:
        raise HydrokeError(
            f"{folder / 'config.yml'} does not give its training days by train_start_date and train_end_date, "
            "so no day is known to be unseen. Use hk.examine_basins."
        )
    return periods


def _own_test_period(folder: Path, keys: Mapping[str, Any]) -> Period:
    if "per_basin_test_periods_file" in keys:
        raise HydrokeError(
            "The run's per_basin_test_periods_file names a pickle, which could run any code. "
            "Give one period for all basins with --test."
        )
    periods = _periods(folder, keys, "test")
    if len(periods) != 1:
        trained = ", ".join(map(str, _training_periods(folder, keys)))
        raise HydrokeError(
            f"The run has {len(periods) or 'no'} test periods. Give one with --test, as in --test 1990:1999. "
            f"It was trained on {trained}."
        )
    return periods[0]


def _with_earlier_runs(
    folder: Path, keys: Mapping[str, Any], seen: set[Path], notes: list[str]
) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """The run, its continued training, and likewise each run whose weights it started from."""
    yield folder, keys
    for config in folder.glob(f"{CONTINUED}config.yml"):
        yield config.parent, read_keys(config.parent)
    origins = []
    if keys.get("is_finetuning"):
        origins.append(_base_run(folder, str(keys.get("base_run_dir", ""))))
    if checkpoint := keys.get("checkpoint_path"):
        origin = next(_runs_at(folder, str(checkpoint).replace("\\", "/").rpartition("/")[0]), None)
        if origin:
            origins.append(origin)
        else:
            notes.append(
                f"Training started from {checkpoint}, whose run is not here. It is taken not to have seen the test period."
            )
    for origin in origins:
        if origin not in seen:
            seen.add(origin)
            yield from _with_earlier_runs(origin, read_keys(origin), seen, notes)


def _base_run(folder: Path, written: str) -> Path:
    """Finetuning keeps the base run's scaler, which tells that run from another of the same name."""
    found = list(_runs_at(folder, written))
    for base in found:
        if may_share_scaler(folder, base):
            return base
    state = f"{found[0]} has another scaler, so it is another run" if found else "that is not there"
    raise HydrokeError(
        f"{folder.name} was finetuned from {written or 'a run that its config.yml does not name'}, and {state}. "
        f"Put the base run in {folder.parent} under its own name, to show what it was trained on."
    )


def _runs_at(folder: Path, written: str) -> Iterator[Path]:
    """The other runs that a path from another machine may mean: itself, or its last parts in a folder nearby."""
    parts = PureWindowsPath(written).parts  # which splits at either kind of slash
    if not parts:
        return
    nearby = [*folder.parents[:FOLDERS_UP], folder]
    moved = [place.joinpath(*parts[-count:]) for count in range(len(parts), 0, -1) for place in nearby]
    for path in (Path(written).expanduser(), *moved):
        if is_there(path / "config.yml") and path.resolve() != folder:
            yield path.resolve()
