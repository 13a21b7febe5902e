"""Strides: one long run of a network that stands for the windows of many days.

A window for each day repeats nearly all of its work. In a stride, the first day has its own window as its past, and
each later day has one day more. That is the same only if the network forgets, so whoever uses a stride checks it.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hydroke_torch.hooks.recurrent import with_sequence
from hydroke_torch.networks.shapes import time_axis

SHORTEST_STRIDE = 4

Outputs = tuple[Tensor, Tensor | None]
"""Flow, and the terms of the read-out with one more axis."""


def strides_to_try(days: int) -> Iterator[int]:
    """Strides that cut so many days into one, two, four or more even parts."""
    parts = 1
    while (stride := -(-days // parts)) >= SHORTEST_STRIDE:
        yield stride
        parts *= 2


def in_one_stride(
    network: nn.Module, call: Callable[[Tensor], Outputs], stretches: Tensor, days: int
) -> Outputs:
    """What `call` gives on the last `days` of each stretch, as (stretches, days).

    A network that returns a window's last day alone is called twice. Its recurrent layers first run along the
    stretches. Each day is then given as a window by itself, and those layers repeat what they gave on that day.
    """
    layers = [layer for layer in network.modules() if isinstance(layer, nn.RNNBase | nn.RNNCellBase)]
    calls: dict[nn.Module, list[Any]] = {layer: [] for layer in layers}
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda one, _, output: calls[one].append(output)))
        flow, terms = call(stretches)
    if flow.numel() == len(stretches):
        if not layers:
            raise ValueError("a network that returns one day can stride only by its recurrent layers")
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(partial(_repeated, calls[layer], days)))
            flow, terms = call(stretches[:, -days:].flatten(0, 1)[:, None].contiguous())
    flow = flow.reshape(len(stretches), -1)
    return flow[:, -days:], None if terms is None else terms.reshape(*flow.shape, terms.shape[-1])[:, -days:]


def _repeated(calls: list[Any], days: int, layer: nn.Module, _: tuple, output: Any) -> Any:
    """The layer's output on the last `days` of its earlier `calls`, in the shape of its `output` now."""
    if isinstance(layer, nn.RNNBase):
        [(sequence, _)] = calls
        steps = time_axis(layer, sequence)
        each_day = sequence.movedim(steps, 1)[:, -days:].flatten(0, 1)
        return with_sequence(layer, output, each_day.unsqueeze(steps))
    if isinstance(layer, nn.LSTMCell):
        return tuple(torch.stack(states, 1).flatten(0, 1) for states in zip(*calls[-days:], strict=True))
    return torch.stack(calls[-days:], 1).flatten(0, 1)
