"""A batch's tables: a row for each basin, each store's effect over all of them, and whether the same cells carry it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.api.study import FORECASTS
from hydroke_torch.basin.climate import aridity, basins_by_climate, snow_fraction
from hydroke_torch.basin.record import Basin
from hydroke_torch.disk.csv_tables import read_table
from hydroke_torch.laws.rules import LAWS
from hydroke_torch.metrics import DRAWS, interval
from hydroke_torch.models.model import COMPONENTS
from hydroke_torch.results.settings import Settings
from hydroke_torch.run_folder.manifest import read_manifest
from hydroke_torch.stores.rules import is_most
from hydroke_torch.verdict.evidence import STORE_OF
from hydroke_torch.verdict.rules import ENCODED, LEARNED, TRACKED

FEWEST_BASINS = 3
LEAST_LIKENESS, LEAST_LEAD = 0.5, 0.2
_POOLED_COLUMNS = [
    *("climate", "component", "basins", "learned"),
    *("effect", "effect_low", "effect_high", "effect_least", "effect_most", "yardstick_effect"),
    *("reproduced", "low", "high"),
]
_CELL_COLUMNS = ["component", "basins", "same_cells", "likeness", "likeness_to_other_stores"]
_STORE_FIGURES = ("effect", "effect_least", "effect_most", "reproduced")


def pooled_effects(finished: pd.DataFrame, yardstick: str) -> pd.DataFrame:
    """Medians over the basins in which the networks were tested, with 90% intervals from resampling those."""
    rows = []
    for climate, basins in basins_by_climate(finished).items():
        for store in STORE_OF:
            tested = basins.dropna(subset=f"{store}_effect")
            if tested.empty:
                continue
            row = {"climate": climate, "component": store, "basins": len(tested)}
            row["learned"] = tested[store].eq(LEARNED).sum()
            for figure in ("effect", "effect_least", "effect_most", "reproduced"):
                row[figure] = _known(tested[f"{store}_{figure}"]).median()
            row["yardstick_effect"] = _known(tested[f"{yardstick}_{store}_effect"]).median()
            row["effect_low"], row["effect_high"] = _ends(tested[f"{store}_effect"])
            row["low"], row["high"] = _ends(tested[f"{store}_reproduced"])
            rows.append(row)
    return pd.DataFrame(rows, columns=_POOLED_COLUMNS)


def _known(column: pd.Series) -> pd.Series:
    return column.dropna().astype(float)


def _ends(column: pd.Series) -> tuple[float, float]:
    values = _known(column).to_numpy()
    if len(values) < FEWEST_BASINS:
        return np.nan, np.nan
    random = np.random.default_rng(0)
    return interval(np.array([np.median(random.choice(values, len(values))) for _ in range(DRAWS)]))


def shared_cells(carriers: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """From each basin's `carriers` of its learned stores.

    A basin's likeness is the correlation, over the cells, of their portions with the mean of the other basins'. Cells with
    large output weights carry some of everything, so a basin must also be clearly more like its own store than like any other.
    """
    if not carriers:
        return pd.DataFrame(columns=_CELL_COLUMNS)
    portions = pd.concat(carriers, names=["basin"]).pivot_table(
        "portion", ["component", "seed", "basin"], "unit"
    )
    groups = portions.groupby(["component", "seed"])
    sums, counts = groups.sum(), groups.size()
    rows = []
    for (component, seed, basin), own in portions.iterrows():
        likeness = {}
        for store in (store for store in STORE_OF if counts.get((store, seed), 0) >= FEWEST_BASINS):
            mine = portions.loc[store, seed, basin] if (store, seed, basin) in portions.index else 0
            likeness[store] = own.corr(sums.loc[store, seed] - mine)
        if component in likeness:
            rows.append((component, basin, likeness.pop(component), max(likeness.values(), default=np.nan)))
    each = (
        pd.DataFrame(rows, columns=["component", "basin", "own", "other"])
        .groupby(["component", "basin"])
        .median()
    )
    each["same"] = (each["own"] >= LEAST_LIKENESS) & (each["own"] - each["other"] >= LEAST_LEAD)
    table = each.groupby("component").agg(
        basins=("own", "size"),
        same_cells=("same", "sum"),
        likeness=("own", "median"),
        likeness_to_other_stores=("other", "median"),
    )
    table["same_cells"] = table["same_cells"].where(table["likeness_to_other_stores"].notna()).astype("Int64")
    return table.reset_index()[_CELL_COLUMNS]


def summary_columns(settings: Settings) -> list[str]:
    """Those of summary.csv."""
    models, others = (*settings.model, *FORECASTS), settings.model[1:]
    return [
        *("name", "status", "reason", "folder", "area_km2", "latitude", "aridity", "snow_fraction"),
        *(f"{model}_nse" for model in models),
        *("snow_store", "et_factor", *COMPONENTS, "depends_on_yardstick", "undetermined_because", "marginal"),
        *("followed", "beyond_untrained", "given_past_flow", "seeds", "storm_mm", "untested_because"),
        *(f"{store}_{figure}" for store in STORE_OF for figure in _STORE_FIGURES),
        *(f"{model}_{store}_effect" for model in settings.model for store in STORE_OF),
        *(
            f"{model}_{score}_on_weather"
            for model in ("network", *settings.model)
            for score in ("nse", "bias")
        ),
        *(f"{model}_bias" for model in models),
        *(
            f"{model}_{store}{figure}"
            for model in others
            for store in STORE_OF
            for figure in ("", "_reproduced")
        ),
        *(f"{model}_{law}" for model in ("network", *settings.model) for law in LAWS if settings.laws),
    ]


def describe_basin(basin: Basin) -> dict[str, Any]:
    climate = {"aridity": aridity(basin), "snow_fraction": snow_fraction(basin.table)}
    return {"area_km2": basin.area_km2, "latitude": basin.latitude, **climate}


def _table(folder: Path, entry: dict[str, Any]) -> pd.DataFrame:
    return read_table(folder / entry["file"], entry["types"], entry["index"])


def learned_carriers(folder: Path, finished: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each basin, the cells' portions of the stores that are learned there."""
    found = {}
    for row in finished.to_dict("records"):
        learned = [store for store in STORE_OF if row[store] == LEARNED]
        if learned and (entry := read_manifest(folder / row["folder"])["examination"]["carriers"]):
            carriers = _table(folder / row["folder"], entry)
            found[row["name"]] = carriers.loc[
                carriers["component"].isin(learned), ["component", "seed", "unit", "portion"]
            ]
    return found


def saved_results(folder: Path) -> dict[str, Any]:
    """A finished basin's part of the summary."""
    saved = read_manifest(folder)
    table = partial(_table, folder)

    main, *others = saved["calibrations"]
    row = {
        "status": "finished",
        "folder": folder.name,
        "snow_store": "melt_factor" in main["parameters"],
        "et_factor": main["parameters"].get("et_factor"),
    }
    if fault := saved["report_error"]:
        row["reason"] = f"Its report could not be drawn: {fault}"
    for scores in table(saved["metrics"]).query("period == 'test'").itertuples():
        row |= {f"{scores.model}_nse": scores.nse, f"{scores.model}_bias": scores.bias}

    verdicts = table(saved["examination"]["verdicts"])
    obstacles = verdicts["obstacle"][verdicts["obstacle"] != ""].unique()
    row |= _by_component(verdicts, "") | {
        "depends_on_yardstick": " ".join(verdicts["component"][verdicts["depends_on_yardstick"]]),
        "marginal": " ".join(verdicts["component"][verdicts["marginal"] != ""]),
        "undetermined_because": " ".join(f"{obstacle}." for obstacle in obstacles),
    }
    followed = verdicts[verdicts["probe_verdict"].isin([TRACKED, ENCODED])]
    is_beyond = list(map(is_most, followed["seeds_beats_untrained"], followed["seeds"]))
    row["followed"] = " ".join(followed["component"])
    row["beyond_untrained"] = " ".join(followed["component"][is_beyond])
    for model in (other["model"] for other in others):
        opinions = table(saved["examination"]["yardsticks"])
        row |= _by_component(opinions[opinions["yardstick"] == model["title"]], f"{model['name']}_")
    row["given_past_flow"] = bool(table(saved["fitness"])["given_past_flow"].any())
    stores = saved["examination"]["stores"]
    row["storm_mm"] = stores["storm_mm"]
    components = {store: component for component, store in STORE_OF.items()}
    effects = table(stores["table"])
    row["seeds"] = effects.query("model == 'network'")["seeds"].max()
    reasons = effects.query("model == 'network' and reason != ''")["reason"].unique()
    row["untested_because"] = " ".join(f"{reason}." for reason in reasons)
    for found in effects.query("model != 'network'").itertuples():
        row[f"{found.model}_{components[found.store]}_effect"] = found.effect
    for scores in table(stores["models"]).itertuples():
        row |= {f"{scores.model}_nse_on_weather": scores.nse, f"{scores.model}_bias_on_weather": scores.bias}
    if laws := saved["examination"]["laws"]:
        tested = table(laws["laws"]).dropna(subset="holds")
        row |= {f"{law.model}_{law.law}": "holds" if law.holds else "broken" for law in tested.itertuples()}
    return row


def _by_component(verdicts: pd.DataFrame, prefix: str) -> dict[str, Any]:
    cells = {}
    for row in verdicts.to_dict("records"):
        name = prefix + row["component"]
        cells[name] = row["verdict"]
        if pd.notna(row["effect"]):
            figures = ["reproduced"] if prefix else _STORE_FIGURES
            cells |= {f"{name}_{figure}": row[figure] for figure in figures}
    return cells
