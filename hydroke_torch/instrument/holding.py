"""Taking one unit out of a network, by holding its output still."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import count

import torch
from torch import Tensor, nn

from hydroke_torch.instrument.feed import Feed
from hydroke_torch.instrument.holding_all import outputs_holding_each
from hydroke_torch.instrument.hooks import Recorder, visiting
from hydroke_torch.instrument.layout import off_mps
from hydroke_torch.instrument.recurrent import CELL, freeze_feedback, is_simple

FEWEST_TO_BATCH = 8


def flows_holding_each(
    network: nn.Module, recorder: Recorder, label: str, values: Tensor
) -> Iterator[Tensor]:
    """`flow_holding` for each unit of the layer, at its own of the `values`."""
    if len(values) >= FEWEST_TO_BATCH and not recorder.feed.is_batched:
        flows = _in_one_batch(network, recorder, label, values)
        if flows is not None:
            return iter(flows)
    return (flow_holding(network, recorder, label, unit, value) for unit, value in enumerate(values))


def _in_one_batch(network: nn.Module, recorder: Recorder, label: str, values: Tensor) -> Tensor | None:
    """All the outputs take the place of the network's own, end to end, so that `forward` turns them into flow.

    That is right only if `forward` treats each day alone. So their order must not matter, and the unit that
    matters most must give the same flow when it is held the slow way.
    """
    calls: list[tuple[tuple, Tensor]] = []
    try:
        with network.register_forward_hook(
            lambda _, given, output: calls.append((given, output)), prepend=True
        ):
            recorder.feed.call(network)
        (((inputs,), usual),) = calls
        outputs = outputs_holding_each(network, inputs, label, values)
        if outputs is None:
            return None
        flows, backwards = (
            _through_forward(network, recorder, one.to(usual)) for one in (outputs, outputs.flip(0))
        )
    except Exception:  # a `forward` that is tied to the number of days can fail in any way
        return None
    unit = int((outputs - usual.T).nan_to_num().abs().mean(1).argmax())
    exact = flow_holding(network, recorder, label, unit, values[unit])
    same = partial(torch.allclose, rtol=1e-4, atol=1e-4 * float(exact.nan_to_num().std()), equal_nan=True)
    return flows if same(flows[unit], exact) and same(flows, backwards.flip(0)) else None


def _through_forward(network: nn.Module, recorder: Recorder, outputs: Tensor) -> Tensor:
    with network.register_forward_hook(lambda *_: outputs.reshape(-1, 1), prepend=True):
        return off_mps(recorder.feed.call(network)).reshape(outputs.shape).double()


def flow_holding(network: nn.Module, recorder: Recorder, label: str, unit: int, value: Tensor) -> Tensor:
    """The flow with one unit of the layer `label` held at `value`, in a recurrent layer's feedback too."""
    name, _, wanted_call = label.replace(CELL, "").partition("#")
    if is_simple(network.get_submodule(name)):
        network = copy.deepcopy(network)
        freeze_feedback(network.get_submodule(name), unit, value)

    def holding(batch: Feed) -> AbstractContextManager:
        calls = count(1)

        def hold(name: str, values: Tensor, axis: int) -> Tensor | None:
            if wanted_call and next(calls) != int(wanted_call):
                return None
            held = values.clone()
            held.select(axis, unit).copy_(value)
            return held

        return visiting(network, [name], len(batch.dates), recorder.unit_axis, hold, reading=False)

    return replace(recorder, layers=()).run(network, holding)[0]


def feedback_is_held(network: nn.Module, recorder: Recorder) -> set[bool]:
    """For the recurrent layers among those recorded, whether holding reaches inside the recurrence."""
    layers = (network.get_submodule(name.removesuffix(CELL)) for name in recorder.layers)
    return {is_simple(layer) for layer in layers if isinstance(layer, nn.RNNBase)}
