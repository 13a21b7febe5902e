"""Every parameter that a model can have, with those that the library adds, and the check of their values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hydroke_torch.errors import HydrokeError, require_choice, require_within
from hydroke_torch.models.model import POSITIVE, Parameter
from hydroke_torch.models.snow import SNOW_PARAMETERS

ADDED = {"et_factor": Parameter("multiplier of evaporation", 1.0, (0.5, 2.0), POSITIVE), **SNOW_PARAMETERS}


def check_values(values: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> None:
    """Refuse numbers or arrays that `parameters` do not allow."""
    for name, value in values.items():
        require_choice("parameter", name, parameters)
        for extreme in (np.min(value), np.max(value)):
            require_within(name, float(extreme), *parameters[name].limits)
        if not np.isfinite(value).all():
            raise HydrokeError(f"{name} must be finite.")
        other = parameters[name].shares_with
        if other and other in values and np.max(np.add(value, values[other])) > 1 + 1e-6:
            raise HydrokeError(f"{other} + {name} must not exceed 1: they are shares of one whole.")
