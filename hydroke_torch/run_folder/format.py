"""Format version 3: one table of fields and files for each result. Changing a name here needs a new version."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any, NoReturn

from hydroke_torch.basin.forcing import ForcingRule
from hydroke_torch.basin.periods import parse_period
from hydroke_torch.basin.record import Basin
from hydroke_torch.calibration.fitting import ModelFit
from hydroke_torch.errors import HydrokeError
from hydroke_torch.models.model import Parameter, WaterBalanceModel
from hydroke_torch.networks.forecaster import Forecaster, Scaling
from hydroke_torch.networks.own import OWN, SavedWeights
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.description import NetworkDescription
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.settings import CalibrationSettings, Settings
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study, TrainedNetworks
from hydroke_torch.run_folder.tree import File, Tree
from hydroke_torch.training.regional_networks import RegionalNetworks
from hydroke_torch.verdict.judging import Findings

Models = Mapping[str, WaterBalanceModel]


class WrongModel(HydrokeError):
    """A model that was given for a saved run is not the run's own. The folder is sound."""


@dataclass(frozen=True)
class SavedFields:
    """Where the fields of one class are stored. Any of them may be None.

    Attributes:
        build: The class.
        values: The fields that go into study.json as they are.
        periods: Those that go there as text.
        records: Those that are plain dataclasses, with their classes.
        files: The tables, with the names of their CSV files.
        arrays: The fields of named arrays, with the names of their .npz files.
        parts: The fields that have tables of their own.
        keys: A field's key in study.json, where that is not its name.
        has_unit: `flow_unit` and `flow_factor` are stored as the pair `unit`.
    """

    build: Callable[..., Any]
    values: tuple[str, ...] = ()
    periods: tuple[str, ...] = ()
    records: Mapping[str, type] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    arrays: Mapping[str, str] = field(default_factory=dict)
    parts: Mapping[str, "SavedFields"] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    has_unit: bool = False

    def write(self, source: Any, place: str = "") -> Tree:
        """`place` is the folder, with its slash, that the files go in."""
        tree = {}
        for name in self._fields:
            value = getattr(source, name)
            tree[self.keys.get(name, name)] = None if value is None else self._stored(name, value, place)
        return tree | {"unit": (source.flow_unit, source.flow_factor)} if self.has_unit else tree

    def read(self, tree: Tree, **others: Any) -> Any:
        """The inverse of `write`. `others` are the fields that this table does not list."""
        found = {}
        for name in self._fields:
            stored = tree[self.keys.get(name, name)]
            found[name] = None if stored is None else self._restored(name, stored)
        if self.has_unit:
            found["flow_unit"], found["flow_factor"] = tree["unit"]
        return self.build(**found, **others)

    @property
    def _fields(self) -> tuple[str, ...]:
        return *self.values, *self.periods, *self.records, *self.files, *self.arrays, *self.parts

    def _stored(self, name: str, value: Any, place: str) -> Any:
        if name in self.files:
            return File(f"{place}{self.files[name]}.csv", value)
        if name in self.arrays:
            return File(f"{place}{self.arrays[name]}.npz", value)
        if name in self.parts:
            return self.parts[name].write(value, place)
        if name in self.records:
            return asdict(value)
        return str(value) if name in self.periods else value

    def _restored(self, name: str, stored: Any) -> Any:
        if name in self.arrays:
            return stored["arrays"]
        if name in self.parts:
            return self.parts[name].read(stored)
        if name in self.records:
            return self.records[name](**stored)
        return parse_period(stored) if name in self.periods else stored


def _named_alike(*tables: str) -> dict[str, str]:
    return {name: name for name in tables}


STORES = SavedFields(
    Stores,
    values=("name", "storm_mm", "least_nse"),
    periods=("test",),
    files={
        "table": "stores",
        "seeds": "store_seeds",
        "responses": "store_responses",
        "models": "store_models",
    },
)
PHYSICS = SavedFields(
    Physics,
    values=("name", "notes"),
    periods=("test",),
    files={"table": "laws", "models": "limits", **_named_alike("storms", "recessions", "climate")},
    keys={"table": "laws"},
    has_unit=True,
)
SIMULATION = SavedFields(
    Simulation,
    values=("name", "title", "scenario", "notes"),
    files=_named_alike("series", "baseline", "changes", "models"),
    keys={"title": "model"},
    has_unit=True,
)
COMPARISON = SavedFields(
    Comparison,
    values=("name", "notes"),
    files=_named_alike("runs", "series", "metrics", "differences", "verdicts", "fitness"),
    has_unit=True,
)
BASIN = SavedFields(
    Basin.unchecked,
    values=("name", "area_km2", "latitude", "flow_unit", "sources", "notes", "accept"),
    files={"table": "record"},
)
CALIBRATION = SavedFields(
    Calibration,
    values=("versions", "notes"),
    periods=("train", "test"),
    records={"settings": CalibrationSettings, "rule": ForcingRule},
    files=_named_alike("series", "metrics"),
    keys={"rule": "forcing"},
)
MODEL_FIT = SavedFields(
    ModelFit,
    values=("parameters", "score", "on_bounds", "degenerate", "extensions"),
    files={"history": "calibration_history", "alternatives": "alternatives"},
)
EXAMINATION = SavedFields(
    Examination,
    values=("name", "shown", "notes"),
    periods=("train", "test"),
    files=_named_alike("activations", "correlations", "sensitivities"),
    records={"description": NetworkDescription},
    parts={"stores": STORES, "laws": PHYSICS},
)
SKILL = SavedFields(dict, files=_named_alike("series", "metrics", "seeds"))
"""Of an examination that is no part of a study."""
FINDINGS = SavedFields(
    Findings,
    values=("control_count", "intervention"),
    files=_named_alike("verdicts", "evidence", "yardsticks", "controls", "roles", "carriers", "estimates"),
)
NETWORKS = SavedFields(
    TrainedNetworks,
    values=("region",),
    files={
        "history": "training_history",
        **_named_alike("seeds", "size_search", "neurons", "training_correlations", "hidden_states"),
    },
)
STUDY = SavedFields(Study, records={"settings": Settings}, files=_named_alike("series", "metrics"))
REGIONAL_NETWORKS = SavedFields(
    RegionalNetworks,
    values=("kind", "hidden", "factors"),
    records={"scaling": Scaling},
    files={"attributes": "trained_attributes"},
    arrays={"arrays": "weights"},
)
REGIONAL = SavedFields(
    Regional,
    values=("name", "derives_pet", "pet_ratio", "description", "notes"),
    periods=("train",),
    records={"settings": Settings},
    files={"given": "given_attributes", **_named_alike("basins", "metrics", "seeds", "failed")},
    parts={"networks": REGIONAL_NETWORKS},
)
_WITHOUT_PARTS = {
    "Stores": STORES,
    "Physics": PHYSICS,
    "Simulation": SIMULATION,
    "Comparison": COMPARISON,
    "Regional": REGIONAL,
}


def to_tree(run: Result) -> Tree:
    """A result as it is saved. Its `flows`, `fitness` and `water_balance` are for users alone, and are not read back."""
    tree: Tree = {"versions": run.versions, "kind": run.kind}
    if isinstance(run, Study | Calibration | Simulation):
        tree["flows"] = File("flows.csv", run.flows())
    if isinstance(run, Study | Calibration):
        tree |= _made_from(run.basin, run.settings) | {"basin": BASIN.write(run.basin)}
    if isinstance(run, Study):
        return tree | _study_tree(run)
    if isinstance(run, Calibration):
        return tree | {"calibrations": [_calibration_tree(run, "", "")]}
    if isinstance(run, Examination):
        return tree | _examination_alone_tree(run)
    return tree | _WITHOUT_PARTS[run.kind].write(run)


def from_tree(tree: Tree, models: Models) -> Result:
    """The inverse of `to_tree`. `models` holds those that can be run, and any other opens with its results alone."""
    run: Result
    if tree["kind"] == "Study":
        run = _study(tree, models)
    elif tree["kind"] == "Calibration":
        run = calibrations_from(tree, models)[0]
    elif tree["kind"] == "Examination":
        run = _examination_alone(tree, models)
    else:
        run = _WITHOUT_PARTS[tree["kind"]].read(tree)
    return _made_with(run, tree["versions"])


def _made_from(basin: Basin, settings: CalibrationSettings) -> Tree:
    return {"input_hash": basin.fingerprint(), "settings": asdict(settings)}


def _made_with(run: Result, versions: dict[str, str]) -> Result:
    """A result's parts were made with it. A study's calibrations may be older, and store their own versions."""
    values = {field.name: getattr(run, field.name) for field in fields(run)}
    parts: dict[str, Any] = {
        name: _made_with(part, versions) for name, part in values.items() if isinstance(part, Result)
    }
    return replace(run, versions=versions, **parts)


def _study_tree(study: Study) -> Tree:
    (main, *others), forecaster = study.calibrations, study.networks.forecaster
    weights = [
        File(f"weights/seed{seed}.npz", {key: array.cpu().numpy() for key, array in one.state_dict().items()})
        for seed, one in enumerate(forecaster.networks)
    ]
    balance = study.water_balance
    return STUDY.write(study) | {
        "fitness": File("fitness.csv", study.fitness),
        "water_balance": None if balance is None else File("water_balance.csv", balance),
        "calibrations": [
            _calibration_tree(main, _place_of(main), ""),
            *(_calibration_tree(one, _place_of(one), _place_of(one)) for one in others),
        ],
        "networks": {
            "sizes": study.networks.sizes,
            "scaling": asdict(forecaster.scaling),
            "central": forecaster.central,
            "weights": weights,
            **NETWORKS.write(study.networks),
        },
        "examination": _examination_tree(study.examination),
        "measured": study.measured and _examination_tree(study.measured, "measured/"),
    }


def _study(tree: Tree, models: Models) -> Study:
    settings, saved = Settings(**tree["settings"]), {"region": "", **tree["networks"]}
    restore = partial(settings.recipe.restored, saved["sizes"], settings.activation)
    networks = tuple(
        (SavedWeights if settings.network == OWN else restore)(one["arrays"]) for one in saved["weights"]
    )
    return STUDY.read(
        tree,
        calibrations=calibrations_from(tree, models),
        networks=NETWORKS.read(
            saved,
            forecaster=Forecaster(Scaling(**saved["scaling"]), networks, saved["central"], settings.layer),
        ),
        examination=_examination(tree["examination"]),
        measured=tree["measured"] and _examination(tree["measured"]),
    )


def _place_of(calibration: Calibration) -> str:
    return f"models/{calibration.model.name}/"


def _calibration_tree(calibration: Calibration, place: str, place_of_fit: str) -> Tree:
    return {
        "model": _model_tree(calibration.model),
        **CALIBRATION.write(calibration, place),
        **MODEL_FIT.write(calibration.fit, place_of_fit),
    }


def calibrations_from(tree: Tree, models: Models) -> tuple[Calibration, ...]:
    basin = BASIN.read(tree["basin"])
    return tuple(
        CALIBRATION.read(one, basin=basin, model=_model(one["model"], models), fit=MODEL_FIT.read(one))
        for one in tree["calibrations"]
    )


def _model_tree(model: WaterBalanceModel) -> Tree:
    meanings = [(name, parameter.meaning) for name, parameter in model.parameters.items()]
    return {"name": model.name, "title": model.title, "description": model.description, "meanings": meanings}


def _model(tree: Tree, models: Models) -> WaterBalanceModel:
    if model := models.get(tree["name"]):
        if "meanings" in tree and [name for name, _ in tree["meanings"]] != list(model.parameters):
            raise WrongModel(
                f"The run's {tree['title']} has other parameters than the model that was given for it."
            )
        return model

    def refuse(*_: Any) -> NoReturn:
        raise HydrokeError(
            f"{tree['title']} is no built-in model. To run it, give it to load_study as `models=[...]`."
        )

    parameters = {name: Parameter(meaning, 0, (0, 0)) for name, meaning in tree["meanings"]}
    return WaterBalanceModel(
        tree["name"], tree["title"], parameters, (), ("flow",), refuse, tree["description"]
    )


def _examination_alone_tree(examination: Examination) -> Tree:
    """Its models and its skill lie where a study's do, for a batch's summary reads both."""
    tree = {"examination": _examination_tree(examination), **SKILL.write(examination)}
    if not examination.calibrations:
        return tree
    basin, fitness = examination.basin, examination.fitness
    return tree | {
        "input_hash": basin.fingerprint(),
        "basin": BASIN.write(basin),
        "calibrations": [
            _calibration_tree(one, _place_of(one), _place_of(one)) for one in examination.calibrations
        ],
        "fitness": None if fitness is None else File("fitness.csv", fitness),
    }


def _examination_alone(tree: Tree, models: Models) -> Examination:
    calibrations = calibrations_from(tree, models) if "basin" in tree else ()
    return replace(_examination(tree["examination"]), calibrations=calibrations, **SKILL.read(tree))


def _examination_tree(examination: Examination, place: str = "") -> Tree:
    findings = examination.findings
    saved = {name: File(f"{place}saved_{name}.csv", table) for name, table in findings.saved_tables.items()}
    return EXAMINATION.write(examination, place) | FINDINGS.write(findings, place) | {"saved_tables": saved}


def _examination(tree: Tree) -> Examination:
    return EXAMINATION.read(tree, findings=FINDINGS.read(tree, saved_tables=tree["saved_tables"]))
