"""The models that can be asked for by name."""

from collections.abc import Iterable
from typing import Any

from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.models.awbm import AWBM_MODEL
from hydroke_torch.models.gr4j import GR4J
from hydroke_torch.models.hbv import HBV
from hydroke_torch.models.model import WaterBalanceModel
from hydroke_torch.models.simulation import check_model

MODELS = {model.name: model for model in (AWBM_MODEL, GR4J, HBV)}

ModelOption = str | WaterBalanceModel | Iterable[str | WaterBalanceModel] | None


def resolve_models(option: ModelOption) -> tuple[WaterBalanceModel, ...]:
    """The models meant by a name, names with commas between them, a model of the user's, or a list of any of those."""
    given: Any = option or "awbm"
    if isinstance(given, str):
        given = given.split(",")
    models = tuple(map(_resolved, given if isinstance(given, Iterable) else [given]))
    names, titles = {model.name for model in models}, {model.title for model in models}
    if len(names) < len(models) or len(titles) < len(models):
        raise HydrokeError("Each model needs a name and a title of its own, and may be given once.")
    return models


def _resolved(one: Any) -> WaterBalanceModel:
    if not isinstance(one, WaterBalanceModel):
        name = str(one).strip().lower()
        require_choice("model", name, MODELS)
        return MODELS[name]
    if MODELS.get(one.name, one) is not one:
        raise HydrokeError(f"{one.name!r} is the name of a built-in model. Give yours another.")
    check_model(one)
    return one
