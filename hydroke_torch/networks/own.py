"""A user's own architecture in a study: how it is built and checked, and what stands for it in a saved run."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks import lstm
from hydroke_torch.networks.calling import as_tensor, call_network
from hydroke_torch.networks.recipe import WINDOW_DAYS, Recipe
from hydroke_torch.networks.shapes import days_returned, explaining_shape
from hydroke_torch.networks.store_network import StoreNetwork
from hydroke_torch.runtime import seeded

OWN = "own"
"""Its name in a study's settings."""

Build = Callable[[int, int], nn.Module]
"""From the number of inputs and a seed to a new network."""

_HOW = "`network` is a function build(inputs, seed) that returns a new nn.Module, given the number of inputs and a seed."


def _no_code(*_: Any) -> NoReturn:
    raise HydrokeError(f"{_HOW} It is given to run_study in Python.")


RECIPE = replace(
    lstm.RECIPE,
    title="Network",
    build=_no_code,
    defaults={"weather_only": True, "rain_lags": 1, "seeds": 3, "controls": 0},
    optimizer="adam",
    takes_batches=True,
)
UNSCALED_RECIPE = replace(RECIPE, powers={}, is_scaled=False)


def built(build: Build, inputs: int, seed: int) -> nn.Module:
    """The seed also draws the starting weights of a `build` that ignores it."""
    arguments = _arguments(build, inputs, seed)
    with seeded(seed):
        network = build(*arguments.args, **arguments.kwargs)
    if not isinstance(network, nn.Module):
        raise HydrokeError(f"{_HOW} It returned {type(network).__name__}.")
    return network


def _arguments(build: Build, inputs: int, seed: int) -> inspect.BoundArguments:
    """A class's second argument is often a width, so a class gets the seed only if it has an argument of that name."""
    signature = inspect.signature(build)
    if not inspect.isclass(build.func if isinstance(build, partial) else build):
        return signature.bind(inputs, seed)
    return signature.bind(inputs, seed=seed) if "seed" in signature.parameters else signature.bind(inputs)


def with_build(recipe: Recipe, build: Build) -> Recipe:
    return replace(recipe, build=lambda inputs, _, __, seed: built(build, inputs, seed))


def check_build(build: Any) -> None:
    if isinstance(build, nn.Module):
        raise HydrokeError(f"{_HOW} For a network that is trained already, use hk.examine.")
    try:
        _arguments(build, 3, 0)
    except TypeError:
        raise HydrokeError(
            f"{_HOW} Write, for example, network=lambda inputs, seed: Mine(inputs, 32)."
        ) from None


@torch.no_grad()
def try_out(build: Build, inputs: int, window: int | None, record_days: int) -> nn.Module:
    """An untrained network, once it is known to suit a study. That is cheap, and spares training one that does not."""
    network, other = (built(build, inputs, seed) for seed in (0, 1))
    if isinstance(network, StoreNetwork):
        raise HydrokeError("The store network has its own inputs and training. Give network='stores'.")
    if not any(weight.requires_grad for weight in network.parameters()):
        raise HydrokeError("The network has no weights to train. Judge it as it is, with hk.examine.")
    if {id(one) for one in network.parameters() if one.requires_grad} & set(map(id, other.parameters())):
        raise HydrokeError(f"{_HOW} It gave the same weights twice, so the seeds would be one network.")
    if not window and any(isinstance(layer, nn.MultiheadAttention) for layer in network.modules()):
        raise HydrokeError("A network with attention needs the number of days that it sees, as in window=90.")
    for days in [window] if window else [WINDOW_DAYS, record_days]:
        windows = as_tensor(torch.ones(2, days, inputs), network)
        with explaining_shape(
            windows, "" if window else " If it takes a fixed number of days, give `window`."
        ):
            returned = days_returned(call_network(network, None, windows), windows)
        if not window and returned != days:
            raise HydrokeError(
                f"The network returns a flow for {returned} of the {days} days that it is given. Give `window`, the "
                "number of days that it sees, as in window=90. Without that, it must return a flow for each day."
            )
    return network


class SavedWeights(nn.Module):
    """The weights of a user's network in a run that was opened without its code. They can be saved again, but not run."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__()
        self.tensors = {key: torch.tensor(array) for key, array in arrays.items()}

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        return dict(self.tensors)

    def forward(self, *_: Any) -> NoReturn:
        raise HydrokeError(
            "The network is your own, and a run holds its weights but not its code. To run it, open the run with "
            "hk.load_study(folder, network=build)."
        )
