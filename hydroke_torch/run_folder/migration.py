"""Older format versions, brought up to today's in memory. The folder is not touched."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.run_folder.manifest import DamagedRun
from hydroke_torch.run_folder.tree import Tree, read_files
from hydroke_torch.verdict.tables import STORM_FIGURES

_CALIBRATION_SETTINGS = (
    *("train", "test", "seed", "device", "paper", "classic", "extensions", "objective", "fixed", "bounds"),
    *("warmup_days", "generations", "restarts", "refine", "batched"),
)
_NETWORK_TABLES = ("size_search", "neurons", "training_correlations", "hidden_states")
_INTERVALS = ("nse_low", "nse_high", "kge_low", "kge_high")
_ONLY_ENCODED = (
    "It is easier to read from the trained neurons than from untrained ones or the forecast, as many functions of "
    "the weather are. Release 0.1.0 called that {word!r}, without testing whether the network acts on it. Run it again."
)
_OF_THE_TRANSPLANT_TEST = (
    *("reproduced", "reproduced_low", "reproduced_high", "partial_r2", "importance", "transplant"),
    *("seeds_transplant", "linear_filter", "linear_filter_passes", "given_past_flow"),
)
_NO_STORM = (
    "This is what the probes found. Release 0.2.0 said {word!r}, by a test that credited networks with stores that "
    "they lack. Run it again."
)


def read_tree(manifest: dict[str, Any], folder: Path) -> Tree:
    """A saved run of any format version, in today's."""
    version = manifest["format_version"]
    if version == 1:
        _check_version_1(folder, manifest)
    # An older comparison has no `fitness`, and an older simulation no `models`.
    tree = {"fitness": None, "models": None} | read_files(manifest, folder)
    if version == 1:
        tree = _from_version_1(tree)
    return _from_version_2(tree) if version <= 2 else tree


def _check_version_1(folder: Path, manifest: dict[str, Any]) -> None:
    """Version 1 has no checksums. Find a table that ends in the middle of a row, or that a spreadsheet has saved again."""
    for name in manifest["files"]:
        if not name.endswith(".csv"):
            continue
        text = (folder / name).read_text(encoding="utf-8")
        rows = [row for row in csv.reader(io.StringIO(text)) if row]
        if not text.endswith("\n") or any(len(row) != len(rows[0]) for row in rows):
            raise DamagedRun(folder, f"a row of {name} is cut short")
        is_dated = bool(rows) and rows[0][0] == "date"
        if is_dated and not all(re.fullmatch(r"\d{4}-\d\d-\d\d", row[0]) for row in rows[1:]):
            raise DamagedRun(folder, f"the dates of {name} have been rewritten, as by a spreadsheet")


def _from_version_1(old: Tree) -> Tree:
    origin = {"kind": old["kind"], "versions": old["versions"]}
    if old["kind"] == "Examination":
        return origin | {"examination": _examination(old, old["name"], 0, old["notes"])}
    if len(old["metrics"]):
        old = old | {"metrics": old["metrics"].assign(**dict.fromkeys(_INTERVALS, np.nan))}
    new = origin | {
        "settings": old["settings"] | {"laws": False},
        "basin": old["basin"] | {"accept": ()},
        "calibrations": [_calibration(old)],
    }
    if old["kind"] == "Calibration":
        return new
    forecaster = old["forecaster"]
    networks = {
        "sizes": forecaster["networks"][0]["sizes"],
        "scaling": forecaster["scaling"] | {"has_memory": forecaster["networks"][0]["kind"] == "lstm"},
        "central": forecaster["central"],
        "weights": forecaster["networks"],
        "history": old["training_history"],
        **{name: old[name] for name in _NETWORK_TABLES},
        "seeds": old["seeds"].assign(test_bias=np.nan),
    }
    return new | {
        "networks": networks,
        "series": old["series"],
        "metrics": old["metrics"],
        "examination": _examination(old, old["basin"]["name"], forecaster["central"], ()),
        "measured": None,
    }


def _calibration(old: Tree) -> Tree:
    metrics = old["metrics"]
    return {
        "model": {"name": "awbm"},
        "settings": {name: old["settings"][name] for name in _CALIBRATION_SETTINGS},
        "train": old["train"],
        "test": old["test"],
        "forcing": old["rule"],
        **old["awbm"],
        "series": old["series"].drop(columns=["network", "persistence", "linear"], errors="ignore"),
        "metrics": metrics[metrics["model"] == "awbm"] if len(metrics) else metrics,
        "notes": old["notes"],
    }


def _examination(old: Tree, name: str, shown: int, notes: tuple[str, ...]) -> Tree:
    findings = old["findings"]
    return {
        **{key: old[key] for key in ("train", "test", "activations", "correlations", "sensitivities")},
        "name": name,
        "shown": shown,
        "notes": notes,
        **findings,
        "verdicts": _verdicts(findings["verdicts"]),
        "yardsticks": _verdicts(findings["yardsticks"]),
        "evidence": findings["evidence"].assign(smoothed_weather_r2=np.nan),
        **dict.fromkeys(("carriers", "responses", "estimates", "laws")),
    }


def _verdicts(old: pd.DataFrame) -> pd.DataFrame:
    """Version 1's `learned` was what `encoded` is now. Its word and its sentence are kept beside the new ones."""
    word, sentence = old["verdict"], old["reason"]
    overstated = word.isin(["learned", "learned and used"])
    reworded = sentence.str.replace(r"\blearned( and used)? with", "encoded with", regex=True)
    return old.assign(
        verdict=word.mask(overstated, "encoded"),
        reason=reworded.mask(overstated, word.map(lambda saved: _ONLY_ENCODED.format(word=saved))),
        saved_verdict=word,
        saved_reason=sentence,
        marginal="",
        obstacle=sentence.str.removeprefix("No verdict: ")
        .str.removesuffix(".")
        .where(word == "undetermined", ""),
        smoothed_weather_r2=np.nan,
    )


def _from_version_2(old: Tree) -> Tree:
    old = _with_versions(old)
    if old["kind"] == "Comparison" and old["verdicts"] is not None:
        return _comparison_without_transplants(old)
    if old["kind"] == "Examination":  # only a batch's had its skill
        old = {"series": None, "metrics": None, "seeds": None} | old
    return old | {key: _without_transplants(old[key]) for key in ("examination", "measured") if old.get(key)}


def _with_versions(old: Tree) -> Tree:
    """Release 0.2.0 put its own versions on a run of 0.1.0 that it saved again. The saved verdicts give that away."""
    versions, examination = old["versions"], old.get("examination")
    if old.get("format_version") == 2 and examination and "saved_verdict" in examination["verdicts"]:
        versions = {"hydroke_torch": "0.1.0"}
    calibrations = [one | {"versions": versions} for one in old.get("calibrations", ())]
    return old | {"versions": versions, "calibrations": calibrations}


def _without_transplants(old: Tree) -> Tree:
    """Version 2's `learned` rested on the transplant test. That test's figures and tables are kept, as `saved_`."""
    verdicts, others = _probes_alone(old["verdicts"]), _probes_alone(old["yardsticks"])
    rivals = others[others["verdict"] != "undetermined"]
    verdicts["saved_depends_on_yardstick"] = verdicts["depends_on_yardstick"]
    verdicts["depends_on_yardstick"] = [
        row.verdict != "undetermined"
        and rivals["verdict"][rivals["component"] == row.component].ne(row.verdict).any()
        for row in verdicts.itertuples()
    ]
    return old | {
        "verdicts": verdicts,
        "yardsticks": others,
        "evidence": _set_aside(old["evidence"]),
        "saved_tables": {name: old[name] for name in ("carriers", "responses") if old[name] is not None},
        "carriers": None,
        "stores": None,
        "description": None,
    }


def _set_aside(old: pd.DataFrame) -> pd.DataFrame:
    return old.rename(columns={name: f"saved_{name}" for name in _OF_THE_TRANSPLANT_TEST})


def _with_words(old: pd.DataFrame, probe_verdict: pd.Series | str) -> pd.DataFrame:
    """`probe_verdict` takes the place of `learned`. A run that came from version 1 has its saved word already."""
    was_transplanted = old.get("reproduced", pd.Series(np.nan, old.index)).notna()
    return _set_aside(old).assign(
        verdict=old["verdict"].mask(old["verdict"] == "learned", probe_verdict),
        saved_verdict=old.get("saved_verdict", old["verdict"]),
        marginal=old["marginal"].mask(was_transplanted, ""),
        saved_marginal=old["marginal"],
        **dict.fromkeys(STORM_FIGURES, np.nan),
        seeds_tested=0,
    )


def _probes_alone(old: pd.DataFrame) -> pd.DataFrame:
    """`learned` needed the units to follow the component, so the probes found it `tracked` at least."""
    is_encoded = 2 * old["seeds_beats_forecast"] > old["seeds"]
    new = _with_words(old, is_encoded.map({True: "encoded", False: "tracked"}))
    was_transplanted = new.get("saved_reproduced", new["effect"]).notna() | old["reason"].str.contains(
        "“learned” against"
    )
    was_transplanted &= old["verdict"] != "undetermined"
    return new.assign(
        reason=old["reason"].mask(
            was_transplanted, old["verdict"].map(lambda word: _NO_STORM.format(word=word))
        ),
        saved_reason=old.get("saved_reason", old["reason"]),
        probe_verdict=new["verdict"],
        seeds_present=0,
    )


def _comparison_without_transplants(old: Tree) -> Tree:
    note = (
        "Release 0.2.0 made this comparison, and its “learned” must not be cited. It is shown as “tracked”, the least "
        "that the probes found. Run the studies again."
    )
    return old | {"verdicts": _with_words(old["verdicts"], "tracked"), "notes": (*old["notes"], note)}
