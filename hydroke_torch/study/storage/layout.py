"""Format version 2: where each part of a result is stored. Changing a name here needs a new version.

Each part has a `_tree` function and its inverse. `place` is the folder, with its slash, that its files go in.
"""

from dataclasses import asdict
from typing import Any

import torch
from torch import nn

from hydroke_torch.analysis.findings import Findings
from hydroke_torch.calibration.fitting import ModelFit
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.forcing import ForcingRule
from hydroke_torch.data.periods import parse_period
from hydroke_torch.networks.forecaster import Forecaster, Scaling
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.mlp import MLP
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.examination import Examination
from hydroke_torch.study.result import Study, TrainedNetworks
from hydroke_torch.study.run import Run
from hydroke_torch.study.settings import CalibrationSettings, Settings
from hydroke_torch.study.storage.tree import File, Tree, table


def to_tree(run: Run) -> Tree:
    if isinstance(run, Examination):
        return {"kind": "Examination", "examination": _examination_tree(run, "")}
    assert isinstance(run, Study | Calibration)
    shared = {
        "input_hash": run.basin.fingerprint(),
        "settings": asdict(run.settings),
        "basin": _basin_tree(run.basin),
    }
    if isinstance(run, Calibration):
        return {"kind": "Calibration", **shared, "calibrations": [_calibration_tree(run, "", "")]}
    return {
        "kind": "Study",
        **shared,
        "calibrations": [_calibration_tree(run.calibration, "models/awbm/", "")],
        "networks": _networks_tree(run.networks),
        "series": table("series", run.series),
        "metrics": table("metrics", run.metrics),
        "examination": _examination_tree(run.examination, ""),
        "measured": run.measured and _examination_tree(run.measured, "measured/"),
    }


def from_tree(tree: Tree) -> Run:
    if tree["kind"] == "Examination":
        return _examination(tree["examination"])
    basin = _basin(tree["basin"])
    calibrations = [_calibration(one, basin) for one in tree["calibrations"]]
    if tree["kind"] == "Calibration":
        return calibrations[0]
    return Study(
        settings=Settings(**tree["settings"]),
        calibration=calibrations[0],
        networks=_networks(tree["networks"]),
        series=tree["series"],
        metrics=tree["metrics"],
        examination=_examination(tree["examination"]),
        measured=tree["measured"] and _examination(tree["measured"]),
    )


def _basin_tree(basin: Basin) -> Tree:
    return {
        "table": table("record", basin.table),
        "name": basin.name,
        "area_km2": basin.area_km2,
        "latitude": basin.latitude,
        "flow_unit": basin.flow_unit,
        "sources": basin.sources,
        "notes": basin.notes,
        "accept": basin.accept,
    }


def _basin(tree: Tree) -> Basin:
    return Basin.unchecked(
        *(
            tree[key]
            for key in ("table", "name", "area_km2", "latitude", "flow_unit", "sources", "notes", "accept")
        )
    )


def _calibration_tree(calibration: Calibration, place: str, search_place: str) -> Tree:
    fit = calibration.fit
    return {
        "model": "awbm",
        "settings": asdict(calibration.settings),
        "train": calibration.train and str(calibration.train),
        "test": str(calibration.test),
        "forcing": asdict(calibration.rule),
        "parameters": fit.parameters,
        "score": fit.score,
        "on_bounds": fit.on_bounds,
        "degenerate": fit.degenerate,
        "extensions": fit.extensions,
        "history": table(f"{search_place}calibration_history", fit.history),
        "alternatives": table(f"{search_place}alternatives", fit.alternatives),
        "series": table(f"{place}series", calibration.series),
        "metrics": table(f"{place}metrics", calibration.metrics),
        "notes": calibration.notes,
    }


def _calibration(tree: Tree, basin: Basin) -> Calibration:
    fit = ModelFit(
        parameters=tree["parameters"],
        score=tree["score"],
        on_bounds=tree["on_bounds"],
        history=tree["history"],
        alternatives=tree["alternatives"],
        degenerate=tree["degenerate"],
        extensions=tree["extensions"],
    )
    return Calibration(
        basin=basin,
        settings=CalibrationSettings(**tree["settings"]),
        train=tree["train"] and parse_period(tree["train"]),
        test=parse_period(tree["test"]),
        rule=ForcingRule(**tree["forcing"]),
        fit=fit,
        series=tree["series"],
        metrics=tree["metrics"],
        notes=tree["notes"],
    )


def _networks_tree(networks: TrainedNetworks) -> Tree:
    forecaster, central = networks.forecaster, networks.forecaster.network
    shape = (
        {"kind": "mlp", "activation": central.activation} if isinstance(central, MLP) else {"kind": "lstm"}
    )
    return {
        **shape,
        "sizes": central.sizes,
        "scaling": asdict(forecaster.scaling),
        "central": forecaster.central,
        "weights": [
            File(
                f"weights/seed{seed}.npz",
                {key: array.cpu().numpy() for key, array in one.state_dict().items()},
            )
            for seed, one in enumerate(forecaster.networks)
        ],
        "seeds": table("seeds", networks.seeds),
        "history": table("training_history", networks.history),
        "size_search": table("size_search", networks.size_search),
        "neurons": table("neurons", networks.neurons),
        "training_correlations": table("training_correlations", networks.training_correlations),
        "hidden_states": table("hidden_states", networks.hidden_states),
    }


def _networks(tree: Tree) -> TrainedNetworks:
    def network(arrays: dict[str, Any]) -> nn.Module:
        sizes = tree["sizes"]
        module = LSTM(*sizes[:2]) if tree["kind"] == "lstm" else MLP(*sizes, activation=tree["activation"])
        module.load_state_dict({key: torch.tensor(array) for key, array in arrays.items()})
        return module

    networks = tuple(network(weights["arrays"]) for weights in tree["weights"])
    return TrainedNetworks(
        forecaster=Forecaster(Scaling(**tree["scaling"]), networks, tree["central"]),
        seeds=tree["seeds"],
        history=tree["history"],
        size_search=tree["size_search"],
        neurons=tree["neurons"],
        training_correlations=tree["training_correlations"],
        hidden_states=tree["hidden_states"],
    )


def _examination_tree(examination: Examination, place: str) -> Tree:
    findings = examination.findings
    tables = {
        "verdicts": findings.verdicts,
        "evidence": findings.evidence,
        "yardsticks": findings.yardsticks,
        "controls": findings.controls,
        "roles": findings.roles,
        "carriers": findings.carriers,
        "responses": findings.responses,
        "estimates": findings.estimates,
        "activations": examination.activations,
        "correlations": examination.correlations,
        "sensitivities": examination.sensitivities,
    }
    return {
        "name": examination.name,
        "train": str(examination.train),
        "test": str(examination.test),
        "shown": examination.shown,
        "control_count": findings.control_count,
        "intervention": findings.intervention,
        "notes": examination.notes,
        **{name: table(place + name, content) for name, content in tables.items()},
    }


def _examination(tree: Tree) -> Examination:
    findings = Findings(
        verdicts=tree["verdicts"],
        evidence=tree["evidence"],
        yardsticks=tree["yardsticks"],
        controls=tree["controls"],
        roles=tree["roles"],
        control_count=tree["control_count"],
        intervention=tree["intervention"],
        carriers=tree["carriers"],
        responses=tree["responses"],
        estimates=tree["estimates"],
    )
    return Examination(
        name=tree["name"],
        train=parse_period(tree["train"]),
        test=parse_period(tree["test"]),
        findings=findings,
        shown=tree["shown"],
        activations=tree["activations"],
        correlations=tree["correlations"],
        sensitivities=tree["sensitivities"],
        notes=tree["notes"],
    )
