"""Many LSTMs of one shape over one long record, day by day in step.

Alone, each would leave a GPU waiting between its thousands of tiny steps. Together they wait once.
"""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from hydroke_torch.instrument.hooks import Recorder, Units
from hydroke_torch.instrument.recurrent import CELL
from hydroke_torch.networks.lstm import LSTM

DEVICES = ("cuda",)
"""A CPU does not wait between steps, so it keeps torch's own kernel."""
BATCH_NUMBERS = 200_000_000
_DAYS_AT_ONCE = 365


def sequence_for_stepping(network: nn.Module, recorder: Recorder) -> Tensor | None:
    """What the LSTM layer is given, if networks like this one can run in step and gain by it."""
    if type(network) is not LSTM or network.output.weight.device.type not in DEVICES:
        return None
    if recorder.feed.is_batched or {name.removesuffix(CELL) for name in recorder.layers} != {"lstm"}:
        return None
    calls: list[Tensor] = []
    with network.lstm.register_forward_pre_hook(lambda _, given: calls.append(given[0])):
        recorder.feed.call(network)
    return calls[0] if [call.shape[:-1] for call in calls] == [(len(recorder.dates),)] else None


def units_in_step(
    states: Sequence[Mapping[str, Tensor]], inputs: Tensor, layers: Sequence[str]
) -> Iterator[Units]:
    """For each state dict of an `LSTM`, what a `Recorder` of these `layers` would give."""
    width = states[0]["lstm.weight_hh_l0"].shape[1]
    size = max(1, BATCH_NUMBERS // (len(inputs) * width))
    for first in range(0, len(states), size):
        stacked = (
            torch.stack([state[f"lstm.{name}_l0"] for state in states[first : first + size]]).to(
                inputs.device
            )
            for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        for hidden, cells in zip(*_run(inputs, *stacked), strict=True):
            yield {layer: cells if layer.endswith(CELL) else hidden for layer in layers}


def _run(
    inputs: Tensor, from_inputs: Tensor, from_hidden: Tensor, bias: Tensor, other_bias: Tensor
) -> tuple[Tensor, Tensor]:
    """Hidden and cell states, each (networks, days, cells)."""
    count, _, width = from_hidden.shape
    hidden, cells = inputs.new_zeros(2, len(inputs) + 1, count, 1, width)
    day = 0
    for some_days in inputs.split(_DAYS_AT_ONCE):
        for driven in (some_days @ from_inputs.mT + (bias + other_bias)[:, None]).split(1, dim=1):
            gates = torch.baddbmm(driven, hidden[day], from_hidden.mT)
            admit, keep, _, release = gates.sigmoid().chunk(4, -1)
            torch.addcmul(keep * cells[day], admit, gates.chunk(4, -1)[2].tanh(), out=cells[day + 1])
            torch.mul(release, cells[day + 1].tanh(), out=hidden[day + 1])
            day += 1
    return hidden[1:, :, 0].transpose(0, 1), cells[1:, :, 0].transpose(0, 1)
