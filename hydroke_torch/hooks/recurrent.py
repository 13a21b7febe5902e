"""Inside torch's recurrent layers, where a hook sees no cell states and cannot change the recurrence."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.shapes import time_axis

CELL = ":cell"
"""After an LSTM layer's name, this asks for its cell states. After that of another cell, for its second output."""


def is_simple(layer: nn.Module) -> bool:
    """Whether it is a recurrent layer with biases, one direction and no projection, whose recurrence can be reached."""
    return isinstance(layer, nn.RNNBase) and not layer.bidirectional and not layer.proj_size and layer.bias


def _leaky_sum(keep: Tensor, add: Tensor) -> Tensor:
    """c[t] = keep[t] c[t-1] + add[t] along the first axis, from zero, by merging pairs of steps."""
    if len(add) == 1:
        return add
    pairs = 2 * (len(add) // 2)
    result = add.clone()
    merged = torch.addcmul(add[1::2], keep[1::2], add[:pairs:2])
    result[1::2] = _leaky_sum(keep[1::2] * keep[:pairs:2], merged)
    result[2::2] += keep[2::2] * result[1:-1:2]
    return result


def is_output_and_state(output: Any) -> bool:
    """Whether a layer returned two tensors of one shape, as an LSTM's cell returns its output and its state."""
    is_pair = isinstance(output, tuple | list) and len(output) == 2
    return is_pair and all(isinstance(part, Tensor) for part in output) and output[0].shape == output[1].shape


def cell_states(layer: nn.Module, inputs: Any, start: Any, output: tuple, windows: int | None) -> Tensor:
    """The last layer's cell states, rebuilt from the gates that its `output` implies, and shaped like that.

    Of a batch of so many `windows` only the last step is wanted, which the layer returns itself.
    """
    if not isinstance(layer, nn.RNNBase) and is_output_and_state(output):
        return output[1]
    if not isinstance(layer, nn.LSTM) or not is_simple(layer):
        raise HydrokeError(
            "Cell states need an nn.LSTM that has biases, one direction and no projection, or a cell that returns its "
            "output and a state of the same shape. To record any other tensor, pass it through an nn.Identity, and name that."
        )
    hidden, (_, last_cells) = output
    if hidden.ndim == 3 and last_cells.shape[1] == windows != hidden.shape[time_axis(layer, hidden)]:
        return last_cells[-1]

    def days_first(values: Tensor) -> Tensor:
        if values.ndim == 2:
            return values.unsqueeze(1)
        return values.transpose(0, 1) if layer.batch_first else values

    below, above = days_first(inputs), days_first(hidden)
    zeros = above.new_zeros(layer.num_layers, *above.shape[1:])
    h0, c0 = (zeros, zeros) if start is None else (state.reshape_as(zeros) for state in start)
    weights: list[Any] = [weight for depth in layer.all_weights for weight in depth]
    if layer.num_layers > 1:
        lower = layer.num_layers - 1
        below = torch.lstm(below, (h0[:-1], c0[:-1]), weights[:-4], True, lower, 0.0, False, False, False)[0]
    from_input, from_hidden, *biases = weights[-4:]
    sources = torch.cat([below, torch.cat([h0[-1:], above[:-1]])], -1)
    gates = zip(torch.cat([from_input, from_hidden], 1).chunk(4), torch.add(*biases).chunk(4), strict=True)
    admit, keep, candidate = (linear(sources, *gate) for gate in list(gates)[:3])
    keep, add = keep.sigmoid(), admit.sigmoid() * candidate.tanh()
    add[0] += keep[0] * c0[-1]
    cells = _leaky_sum(keep, add)
    return cells.squeeze(1) if hidden.ndim == 2 else days_first(cells)


def freeze_feedback(layer: nn.Module, unit: int, value: Tensor) -> None:
    """Change the weights so that the layer's last level sees `value` in place of that unit's previous output."""
    assert isinstance(layer, nn.RNNBase)
    weight, bias = (layer.get_parameter(f"{kind}_hh_l{layer.num_layers - 1}") for kind in ("weight", "bias"))
    bias.add_(weight[:, unit] * value)
    weight[:, unit] = 0


def with_sequence(layer: nn.RNNBase, output: tuple, sequence: Tensor) -> tuple:
    """The layer's `output` with another sequence, and the final state that goes with it: many heads read that."""
    state = output[1]
    hidden = (state[0] if isinstance(state, tuple) else state).clone()
    steps, width = sequence.movedim(time_axis(layer, sequence), 0), hidden.shape[-1]
    if layer.bidirectional:
        hidden[-2], hidden[-1] = steps[-1, ..., :width], steps[0, ..., width:]
    else:
        hidden[-1] = steps[-1, ..., :width]
    return sequence, (hidden, state[1]) if isinstance(state, tuple) else hidden


@contextmanager
def remembering(network: nn.Module) -> Iterator[None]:
    """Within this, each recurrent layer starts from the state in which its last call ended."""
    states: dict[nn.Module, Any] = {}

    def resume(layer: nn.Module, arguments: tuple, keywords: dict) -> tuple[tuple, dict] | None:
        return (arguments[:1], keywords | {"hx": states[layer]}) if layer in states else None

    def keep(layer: nn.Module, arguments: tuple, output: tuple) -> None:
        states[layer] = output[1]

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.RNNBase):
                hooks.enter_context(layer.register_forward_pre_hook(resume, with_kwargs=True))
                hooks.enter_context(layer.register_forward_hook(keep))
        yield
