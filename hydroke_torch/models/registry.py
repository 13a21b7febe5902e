"""The models that can be asked for by name."""

from hydroke_torch.models.awbm import AWBM_MODEL
from hydroke_torch.models.gr4j import GR4J
from hydroke_torch.models.hbv import HBV

MODELS = {model.name: model for model in (AWBM_MODEL, GR4J, HBV)}
