"""The measurements as the tables that users get. docs/stores.md lists their columns."""

from collections.abc import Iterator

import pandas as pd

from hydroke_torch.experiments.climates import describe
from hydroke_torch.stores.measuring import MeasuredStores, Measurement

_COLUMNS = (
    *("store", "effect", "low", "high", "present", "reason", "least", "most"),
    *("seeds", "seeds_tested", "seeds_present", "trials", "shortfall", "marginal"),
)
_OF_A_SEED = ("nse", "effect", "low", "high", "late_effect", "impossible", "compared_yield")


def _each(measured: MeasuredStores) -> Iterator[tuple[str, Measurement]]:
    return ((model, one) for model, stores in measured.measurements.items() for one in stores.values())


def store_table(measured: MeasuredStores) -> pd.DataFrame:
    rows = [(model, *(getattr(one, name) for name in _COLUMNS)) for model, one in _each(measured)]
    return pd.DataFrame(rows, columns=["model", *_COLUMNS]).astype({"present": "boolean"})


def seed_table(measured: MeasuredStores) -> pd.DataFrame:
    rows = []
    for model, one in _each(measured):
        for number, seed in enumerate(one.each_seed):
            present = number in one.passing if number in one.responses else None
            rows.append((model, one.store, number, *(getattr(seed, name) for name in _OF_A_SEED), present))
    table = pd.DataFrame(rows, columns=["model", "store", "seed", *_OF_A_SEED, "present"])
    return table.astype(
        {"model": str, "store": str, "seed": int, **dict.fromkeys(_OF_A_SEED, float), "present": "boolean"}
    )


def response_table(measured: MeasuredStores) -> pd.DataFrame:
    """Means over the trials, in mm/day."""
    rows = [
        (model, one.store, seed, day, measured.storm_mm * added, measured.storm_mm * compared)
        for model, one in _each(measured)
        for seed, response in one.responses.items()
        for day, (added, compared) in enumerate(
            zip(response.added.mean(0), response.compared.mean(0), strict=True), 1
        )
    ]
    types = {"model": str, "store": str, "seed": int, "day": int, "added": float, "compared": float}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def model_table(measured: MeasuredStores) -> pd.DataFrame:
    return pd.DataFrame(
        describe(name, model, measured.scores[name]) for name, model in measured.models.items()
    )
