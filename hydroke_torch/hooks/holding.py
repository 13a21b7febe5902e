"""Taking one unit out of a network, by holding its output still."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import count

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hydroke_torch.hooks.recording import Recorder, visiting
from hydroke_torch.hooks.recurrent import CELL, freeze_feedback, is_simple
from hydroke_torch.networks.calling import copy_of
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.network_inputs import NetworkInputs
from hydroke_torch.networks.shapes import off_mps
from hydroke_torch.training.layerwise_jacobian import plain_stack_weights

FEWEST_TO_BATCH = 8
BATCH_NUMBERS = 1_000_000
CELLS_AT_ONCE = 32
"""The LSTM cells that are held in one batch. Each is one more input, so more would cost more than they save."""
_SHUT = -1e4
"""Added to a gate, this makes it exactly zero."""


def flows_holding_each(
    network: nn.Module, recorder: Recorder, label: str, values: Tensor
) -> Iterator[Tensor]:
    """`flow_holding` for each unit of the layer, at its own of the `values`."""
    if len(values) >= FEWEST_TO_BATCH and recorder.inputs.is_table:
        flows = _in_one_batch(network, recorder, label, values)
        if flows is not None:
            return iter(flows)
    return (flow_holding(network, recorder, label, unit, value) for unit, value in enumerate(values))


def _in_one_batch(network: nn.Module, recorder: Recorder, label: str, values: Tensor) -> Tensor | None:
    """The flows with each unit held, from one call of `forward`, or None where that would be wrong.

    All the outputs take the place of the network's own, end to end, so that `forward` turns them into flow.
    That is right only if `forward` treats each day alone. So their order must not matter, and the unit that
    matters most must give the same flow when it is held the slow way.
    """
    calls: list[tuple] = []
    try:
        with network.register_forward_hook(lambda _, *call: calls.append(call), prepend=True):
            recorder.inputs.call(network)
        [([inputs], usual)] = calls  # one call, with one argument
        outputs = _outputs_holding_each(network, inputs, label, values)
        if outputs is None:
            return None
        flows = _through_forward(network, recorder, outputs.to(usual))
        backwards = _through_forward(network, recorder, outputs.flip(0).to(usual))
    except Exception:  # a `forward` that is tied to the number of days can fail in any way
        return None
    unit = int((outputs - usual.T).nan_to_num().abs().mean(1).argmax())
    exact = flow_holding(network, recorder, label, unit, values[unit])
    same = partial(torch.allclose, rtol=1e-4, atol=1e-4 * float(exact.nan_to_num().std()), equal_nan=True)
    return flows if same(flows[unit], exact) and same(flows, backwards.flip(0)) else None


def _through_forward(network: nn.Module, recorder: Recorder, outputs: Tensor) -> Tensor:
    with network.register_forward_hook(lambda *_: outputs.reshape(-1, 1), prepend=True):
        return off_mps(recorder.inputs.call(network)).reshape(outputs.shape).double()


def flow_holding(network: nn.Module, recorder: Recorder, label: str, unit: int, value: Tensor) -> Tensor:
    """The flow with one unit of the layer `label` held at `value`, in a recurrent layer's feedback too."""
    name, _, wanted_call = label.replace(CELL, "").partition("#")
    if is_simple(network.get_submodule(name)):
        network = copy_of(network)
        freeze_feedback(network.get_submodule(name), unit, value)

    def holding(batch: NetworkInputs) -> AbstractContextManager:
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


def _outputs_holding_each(network: nn.Module, inputs: Tensor, label: str, values: Tensor) -> Tensor | None:
    """The output of an `LSTM` or a plain stack with each unit held at its value, as (units, days). None for other networks."""
    if type(network) is LSTM and label.removesuffix(CELL) == "lstm" and inputs.ndim == 2:
        units = torch.arange(len(values), device=values.device)
        return torch.cat([_of_lstm(network, inputs, some, values) for some in units.split(CELLS_AT_ONCE)])
    names = [name for name, _ in network.named_children()]
    if plain_stack_weights(network, (inputs,)) and label in names:
        layers, cut = list(network.children()), names.index(label) + 1
        if cut < len(layers) and isinstance(following := layers[cut], nn.Linear):
            units = nn.Sequential(*layers[:cut])(inputs.to(following.weight))
            return _of_stack(units, following, nn.Sequential(*layers[cut + 1 :]), values)
    return None


def _of_stack(units: Tensor, following: nn.Linear, rest: nn.Module, values: Tensor) -> Tensor:
    """A plain stack's outputs. Holding a unit moves the `following` layer along its weights, so nothing before runs again."""
    usual, moves = following(units), (values - units).T
    size = max(1, BATCH_NUMBERS // usual.numel())
    batches = zip(moves.split(size), following.weight.T.split(size), strict=True)
    return torch.cat([rest(usual + move[..., None] * weight[:, None])[..., 0] for move, weight in batches])


def _of_lstm(network: LSTM, inputs: Tensor, cells: Tensor, values: Tensor) -> Tensor:
    """An LSTM's outputs with each of the `cells` held, as one batch.

    Run n has one more input, which is always 1. It shuts the output gate of cell n, and feeds back its value instead.
    """
    from_inputs, from_hidden, *biases = network.lstm.all_weights[0]
    width, runs = network.lstm.hidden_size, torch.arange(len(cells), device=cells.device)
    from_switches = from_hidden[:, cells] * values[cells]
    from_switches[3 * width + cells, runs] = _SHUT
    weights = [torch.cat([from_inputs, from_switches], 1), from_hidden, *biases]
    switches = torch.eye(len(cells)).to(from_inputs)
    state, outputs = [from_inputs.new_zeros(1, len(cells), width)] * 2, []
    for days in inputs.to(from_inputs).split(max(1, BATCH_NUMBERS // (len(cells) * width))):
        given = torch.cat([days[:, None].expand(-1, len(cells), -1), switches.expand(len(days), -1, -1)], -1)
        hidden, *state = torch.lstm(given, state, weights, True, 1, 0.0, False, False, False)
        hidden[:, runs, cells] = values[cells]
        outputs.append(linear(hidden, network.output.weight, network.output.bias)[..., 0])
    return torch.cat(outputs).T
