"""Finding the days and the units in whatever shape a layer or a network returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from hydroke_torch.errors import HydrokeError

_UNITS_LAST = (nn.Linear, nn.RNNBase, nn.RNNCellBase, nn.TransformerEncoder, nn.TransformerEncoderLayer)
_WIDTHS = ("out_channels", "out_features", "hidden_size", "embed_dim")
TRIAL_DAYS = 97
"""The days on which a network is tried out. It is a prime, so that it is hardly the size of another axis."""


def agree(first: Tensor | None, second: Tensor | None) -> bool:
    """Whether two results are the same but for rounding."""
    if first is None or second is None:
        return first is second
    return first.shape == second.shape and bool((first - second).abs().max() <= 1e-4 * first.abs().max())


@contextmanager
def explaining_shape(windows: Tensor, advice: str = "") -> Iterator[None]:
    """Around a network's first call: if that fails, say what it was given."""
    try:
        yield
    except HydrokeError:
        raise
    except Exception as error:  # a network can refuse a shape in any way
        raise HydrokeError(
            f"The call of the network fails on (batch, days, inputs) of shape {tuple(windows.shape)}, in {windows.dtype}: "
            f"{error!r}.{advice}"
        ) from error


def first_tensor(output: Any, what: str) -> Tensor:
    """The tensor in an output. Recurrent and attention layers return a tuple that starts with their sequence."""
    tensor = output[0] if isinstance(output, tuple | list) and output else output
    if isinstance(tensor, PackedSequence):
        return unpacked(tensor, batch_first=True)
    if not isinstance(tensor, Tensor):
        raise HydrokeError(
            f"{what} returns {type(tensor).__name__}, not a tensor. See `forward` in the docs."
        )
    return tensor


def unpacked(sequences: Any, batch_first: bool) -> Any:
    if not isinstance(sequences, PackedSequence):
        return sequences
    padded, lengths = pad_packed_sequence(sequences, batch_first)
    if lengths.min() != lengths.max():
        raise HydrokeError(
            "The packed sequences differ in length. Give every day a window of the same length."
        )
    return padded


def repacked(values: Tensor, batch_first: bool) -> PackedSequence:
    steps, count = values.shape[1::-1] if batch_first else values.shape[:2]
    return pack_padded_sequence(values, [steps] * count, batch_first)


def off_mps(values: Tensor) -> Tensor:
    """The values, on the CPU if they were on an Apple GPU. Those lack the float64 that recordings go on to."""
    return values.cpu() if values.is_mps else values


def width_of(layer: nn.Module) -> int | None:
    """How many units a layer of a known kind puts out."""
    width = next((getattr(layer, name) for name in _WIDTHS if hasattr(layer, name)), None)
    if isinstance(layer, nn.RNNBase):
        return (layer.proj_size or layer.hidden_size) * (2 if layer.bidirectional else 1)
    return width if isinstance(width, int) else None


def day_axis(values: Tensor, days: int, skip: int | None = None) -> int | None:
    return next((axis for axis, size in enumerate(values.shape) if size == days and axis != skip), None)


def find_unit_axis(values: Tensor, days: int, layer: nn.Module, source: nn.Module | None) -> int:
    """The axis of a layer's units. `source` is the last layer of known width that ran, whose shape an activation keeps."""
    if isinstance(layer, nn.Conv1d):
        return values.ndim - 2
    if isinstance(layer, _UNITS_LAST):
        return values.ndim - 1
    axes = [axis for axis, size in enumerate(values.shape) if axis != day_axis(values, days) and size > 1]
    if len(axes) > 1 and source is not None:
        axes = [axis for axis in axes if values.shape[axis] == width_of(source)] or axes
    if len(axes) > 1:
        raise HydrokeError(
            f"Cannot tell units from time steps in shape {tuple(values.shape)}: give unit_axis."
        )
    return axes[0] if axes else values.ndim - 1


def time_axis(layer: nn.RNNBase, sequence: Tensor) -> int:
    return 1 if layer.batch_first and sequence.ndim == 3 else 0


def ending_on_the_day(values: Tensor, days: int, layer: nn.Module, given: Any) -> Tensor:
    """`values` with the step that has seen a whole window, and no more, in last place."""
    if isinstance(layer, nn.Conv1d):  # causal padding leaves steps beyond the day, for the network to trim
        return values[..., : given.shape[-1]]
    if isinstance(layer, nn.RNNBase) and layer.bidirectional:
        steps = time_axis(layer, values)
        if values.shape[steps] != days:
            forwards, backwards = values.chunk(2, -1)
            return torch.cat([forwards, backwards.flip(steps)], -1)
    return values


def by_day(values: Tensor, days: int, unit_axis: int, what: str) -> Tensor:
    """The values as (days, units). Where each day has a window of time steps, the last step stands for it."""
    axis = day_axis(values, days, skip=unit_axis)
    table = None if axis is None else values.movedim((axis, unit_axis), (0, 1))
    if table is None or sum(size > 1 for size in table.shape[2:]) > 1:
        raise HydrokeError(
            f"{what} has shape {tuple(values.shape)}, which is not one row or one window for each of "
            f"{days} days. Check `dates`."
        )
    return table.flatten(2)[..., -1] if table.ndim > 2 else table


def days_returned(output: Any, windows: Tensor, targets: int = 1) -> int:
    """For how many last days of each of the `windows` a network gave its output. Each day has so many `targets`."""
    flow, (count, days) = first_tensor(output, "The network"), windows.shape[:2]
    returned = flow.numel() / (count * targets)
    # A convolution without padding gives fewer days than it takes.
    if flow.shape[:1] == (count,) and (
        returned in (1, days) or (flow.shape[1:] == (returned, targets) and returned < days)
    ):
        return int(returned)
    raise HydrokeError(
        f"Given (batch, days, inputs) of shape {tuple(windows.shape)}, the network returns shape {tuple(flow.shape)}. "
        f"It must return a flow for each day, {(count, days)}, or for each window's last day, {(count,)}."
    )


def flow_by_day(output: Any, days: int, steps: int | None = None) -> Tensor:
    """One flow for each day. Where each has a window of `steps`, the network may give a flow for all, and the last counts."""
    flow = first_tensor(output, "The network")
    if flow.numel() == days:
        return flow.reshape(days)
    if steps and flow.numel() == days * steps and len(flow) == days:
        return flow.reshape(days, steps)[:, -1]
    if flow.numel() == 1:
        raise HydrokeError(
            "The network returns one flow for all the days. If that is the last day's, give `window`: the number of "
            "days that it takes at once."
        )
    if flow.ndim != 3 or flow.shape[-1] != 1:
        raise HydrokeError(
            f"The network's output has shape {tuple(flow.shape)}. Give `forward`, a function of the network "
            f"and the inputs that returns one flow for each of the {days} days."
        )
    return by_day(flow, days, 2, "The network's output")[:, 0]
