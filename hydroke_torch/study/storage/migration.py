"""From format version 1 to 2, in memory. The folder is not touched."""

import numpy as np
import pandas as pd

from hydroke_torch.study.storage.tree import Tree

_CALIBRATION_SETTINGS = (
    *("train", "test", "seed", "device", "paper", "classic", "extensions", "objective", "fixed", "bounds"),
    *("warmup_days", "generations", "restarts", "refine", "batched"),
)
_NETWORK_TABLES = ("size_search", "neurons", "training_correlations", "hidden_states")
_NEW_FIGURES = ("reproduced", "reproduced_low", "reproduced_high", "partial_r2", "smoothed_weather_r2")
_INTERVALS = ("nse_low", "nse_high", "kge_low", "kge_high")
_ONLY_ENCODED = (
    "It is easier to read from the trained neurons than from untrained ones or the forecast, as many functions of "
    "the weather are. Release 0.1.0 called that {word!r}, without testing whether the network acts on it. Run it again."
)


def from_version_1(old: Tree) -> Tree:
    if old["kind"] == "Examination":
        return {"kind": "Examination", "examination": _examination(old, old["name"], 0, old["notes"])}
    if len(old["metrics"]):
        old = old | {"metrics": old["metrics"].assign(**dict.fromkeys(_INTERVALS, np.nan))}
    new = {
        "kind": old["kind"],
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
        "evidence": findings["evidence"].assign(**dict.fromkeys(_NEW_FIGURES, np.nan), transplant=False),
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
        seeds_transplant=0,
        **dict.fromkeys((*_NEW_FIGURES, "importance", "linear_filter"), np.nan),
        linear_filter_passes=False,
        given_past_flow=False,
    )
