"""Whether a network takes a whole record as a batch of one sequence, (1, days, inputs), or as rows, (days, inputs).

Either may run without an error in a network that was written for the other, so both are tried.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.calling import Forward, call_network
from hydroke_torch.networks.shapes import TRIAL_DAYS, agree

Call = Callable[[Tensor], Any]


def as_sequence(forward: Forward | None, network: nn.Module, inputs: Tensor) -> Any:
    batch = inputs[None] if inputs.ndim == 2 else inputs
    return forward(network, batch) if forward else network(batch)


@torch.no_grad()
def forward_for_table(network: nn.Module, forward: Forward | None, table: Tensor) -> Forward | None:
    """A `forward` that takes the `table` of days: the user's own, or one that first makes a sequence of it."""
    for_sequences = partial(as_sequence, forward)
    as_rows, in_a_batch = (partial(call_network, network, one) for one in (forward, for_sequences))
    # A network may be tied to the length of the record, or need more days than a trial has.
    for days in (table[table.isfinite().all(1)][:TRIAL_DAYS], table):
        by_rows, by_sequence = _attempt(as_rows, days), _attempt(in_a_batch, days)
        if isinstance(by_sequence, Exception):
            if isinstance(by_rows, Exception):
                continue
            return forward
        if isinstance(by_rows, Exception) or _is_for_sequences(
            as_rows, in_a_batch, days, (by_rows, by_sequence)
        ):
            return for_sequences
        return forward
    if isinstance(by_sequence, HydrokeError):
        raise by_sequence
    raise HydrokeError(
        f"The network does not run on the whole record, of shape {(1, *table.shape)}: {by_sequence!r}. Nor does it "
        f"without the first axis: {by_rows!r}. If it takes windows of a fixed length, give `window`."
    ) from by_sequence


def _attempt(call: Call, days: Tensor) -> Any:
    try:
        return call(days)
    except Exception as error:  # a network can refuse a shape in any way
        return error


def _flow(output: Any, days: Tensor) -> Tensor | None:
    """The output, if it is one flow a day."""
    output = output[0] if isinstance(output, tuple | list) and output else output
    return output.flatten() if isinstance(output, Tensor) and output.numel() == len(days) else None


def _is_for_sequences(as_rows: Call, in_a_batch: Call, days: Tensor, outputs: tuple[Any, Any]) -> bool:
    """Of a network that runs both ways, with these `outputs`. In the wrong one, its memory runs along another axis."""
    of_rows, of_sequence = (_flow(output, days) for output in outputs)
    if of_rows is None or of_sequence is None or agree(of_rows, of_sequence):
        return of_rows is None and of_sequence is not None
    middle = len(days) // 2
    nudged = days.clone()
    nudged[middle] += 1

    def spreads(call: Call, usual: Tensor) -> tuple[bool, bool]:
        """Whether a change on one day reaches earlier days, and later ones."""
        moved = (_flow(call(nudged), days) - usual).abs() > 1e-5 * usual.abs().max()  # type: ignore[operator]
        return bool(moved[:middle].any()), bool(moved[middle + 1 :].any())

    backwards, forwards = spreads(in_a_batch, of_sequence)
    if any(spreads(as_rows, of_rows)) or not (backwards or forwards):
        return False
    if backwards:
        raise HydrokeError(
            "The network gives one flow on (days, inputs) and another on (1, days, inputs), and either may be meant. "
            "Say which, with forward=lambda net, x: net(x.flatten(0, -2)) for rows, or with "
            "forward=lambda net, x: net(x if x.ndim == 3 else x[None]) for a sequence."
        )
    return True
