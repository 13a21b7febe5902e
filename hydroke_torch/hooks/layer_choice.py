"""Which layers of a network are recorded: those that the user names, or else its last hidden one."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.recurrent import CELL, is_output_and_state, is_simple
from hydroke_torch.networks.network_inputs import NetworkInputs
from hydroke_torch.networks.shapes import width_of

Layers = str | Sequence[str] | None

_PASS_THROUGH = (nn.modules.dropout._DropoutNd, nn.Identity, nn.Flatten)


def layer_names(network: nn.Module, layers: Layers) -> tuple[str, ...] | None:
    """The layers asked for, checked. Our own networks know theirs. None means that one must be chosen."""
    layers = _own_choice(network) if layers is None else layers
    if layers is None:
        return None
    names = (layers,) if isinstance(layers, str) else tuple(layers)
    known = [name for name, _ in network.named_modules(remove_duplicate=False) if name]
    if not {str(name).removesuffix(CELL) for name in names} <= set(known):
        raise HydrokeError(
            f"Name a layer of the network, not {layers!r}. It has: {', '.join(known) or 'none'}. "
            "To record any other tensor, pass it through an nn.Identity, and name that."
        )
    return names


def _own_choice(network: nn.Module) -> Layers:
    """Users also give the name `hidden_layers` to a count, a list of sizes or the layers themselves."""
    names = getattr(network, "hidden_layers", None)
    return (
        names
        if isinstance(names, tuple | list) and names and all(type(one) is str for one in names)
        else None
    )


@torch.no_grad()
def layers_to_try(network: nn.Module, inputs: NetworkInputs, steps: int | None) -> list[str]:
    """The layers that may be hidden ones, the last to run first. Of an LSTM or a like cell, its cell states.

    Left out are those before the first with weights, and those that give the output or a series, or only pass
    something on. `steps` are the days of a window, if the inputs are windows.
    """
    outputs: dict[str, Any] = {}
    calls: Counter[str] = Counter()

    def note(name: str, layer: nn.Module, _: tuple, output: Any) -> None:
        outputs.pop(name, None)
        calls[name] += 1
        values = output[0] if isinstance(output, tuple) and output else output
        # One number for each day of a window, such as a model's flow, would pass for so many units.
        is_series = (
            isinstance(values, Tensor) and values.shape[1:].numel() == steps and width_of(layer) != steps
        )
        if not (is_series or isinstance(layer, _PASS_THROUGH)) and (outputs or list(layer.parameters())):
            outputs[name] = output

    def has_cells(name: str) -> bool:
        layer = network.get_submodule(name)
        if isinstance(layer, nn.RNNBase):
            return isinstance(layer, nn.LSTM) and is_simple(layer)
        return is_output_and_state(outputs[name]) and calls[name] == (steps or len(inputs.dates))

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            hooks.enter_context(layer.register_forward_hook(partial(note, name)))
        inputs.call(network)
    result = outputs.pop("", None)
    hidden = [name for name, output in reversed(outputs.items()) if output is not result]
    return [name + CELL if has_cells(name) else name for name in hidden]
