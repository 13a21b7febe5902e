"""Holding every unit of a layer in turn, in one batch, for the networks whose insides are known."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hydroke_torch.instrument.recurrent import CELL
from hydroke_torch.networks.chain import Chain
from hydroke_torch.networks.lstm import LSTM

BATCH_NUMBERS = 1_000_000
CELLS_AT_ONCE = 32
"""Each is one more input, so more would cost more than they save."""
_SHUT = -1e4
"""Added to a gate, this makes it exactly zero."""


def outputs_holding_each(network: nn.Module, inputs: Tensor, label: str, values: Tensor) -> Tensor | None:
    """(units, days): the network's own output with each unit held at its value. None for any other network."""
    if type(network) is LSTM and label.removesuffix(CELL) == "lstm" and inputs.ndim == 2:
        units = torch.arange(len(values), device=values.device)
        return torch.cat([_of_lstm(network, inputs, some, values) for some in units.split(CELLS_AT_ONCE)])
    names = [name for name, _ in network.named_children()]
    if Chain.weights_of(network, (inputs,)) and label in names:
        layers, cut = list(network.children()), names.index(label) + 1
        if cut < len(layers) and isinstance(following := layers[cut], nn.Linear):
            units = nn.Sequential(*layers[:cut])(inputs.to(following.weight))
            return _of_stack(units, following, nn.Sequential(*layers[cut + 1 :]), values)
    return None


def _of_stack(units: Tensor, following: nn.Linear, rest: nn.Module, values: Tensor) -> Tensor:
    """Holding a unit moves the `following` layer along that unit's weights, so nothing before it runs again."""
    usual, moves = following(units), (values - units).T
    size = max(1, BATCH_NUMBERS // usual.numel())
    batches = zip(moves.split(size), following.weight.T.split(size), strict=True)
    return torch.cat([rest(usual + move[..., None] * weight[:, None])[..., 0] for move, weight in batches])


def _of_lstm(network: LSTM, inputs: Tensor, cells: Tensor, values: Tensor) -> Tensor:
    """Run n has one more input, which is always 1. It shuts the output gate of cell n, and feeds back its value instead."""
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
