"""A network's inputs with their dates, cut into batches where each day has a window of its own."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hydroke_torch.basin.periods import complete_over
from hydroke_torch.errors import HydrokeError, require_within
from hydroke_torch.networks.calling import Forward, as_tensor, call_network
from hydroke_torch.networks.sequence_or_rows import forward_for_table
from hydroke_torch.networks.shapes import explaining_shape, first_tensor, flow_by_day, off_mps, width_of

MOST_FROM_NEIGHBOURS = 0.02
DEPENDS_ON_BATCH = (
    "a window's flow depends on the other windows of its batch, or on chance. The network must take "
    "(batch, days, inputs), as with batch_first=True, and treat each window alone"
)
BATCH_NUMBERS, ON_A_GPU = 4_000_000, 16
"""A batch holds about this many of the widest layer's activations, and so many times more on a GPU."""


@dataclass(frozen=True, eq=False)
class Windows:
    """A window of inputs for each day, to be given in batches.

    `source` holds windows along `axis`, and `rows` picks one for each day. It is often a view of a `table`.
    """

    source: Tensor
    rows: np.ndarray
    axis: int
    batch_size: int
    table: Tensor | None = None


@dataclass(frozen=True, eq=False)
class NetworkInputs:
    """What a network is called with. `values` is whatever the network takes for all the `dates` at once, or else `Windows`."""

    values: Any
    dates: pd.Index
    forward: Forward | None = None

    @classmethod
    def of(
        cls,
        network: nn.Module,
        inputs: Any,
        dates: Any = None,
        forward: Forward | None = None,
        window: int | None = None,
    ) -> "NetworkInputs":
        whole = cls(as_tensor(inputs, network), _dates_of(network, inputs, dates), forward)
        if window is not None:
            return whole.in_windows(network, window)
        if whole.is_table:
            return replace(whole, forward=forward_for_table(network, forward, whole.values))
        return whole._batched_if_windows(network)

    def call(self, network: nn.Module) -> Any:
        return call_network(network, self.forward, self.values)

    @property
    def is_table(self) -> bool:
        """Whether the `values` have a row for each day."""
        values = self.values
        is_rows = isinstance(values, Tensor) and values.ndim == 2 and len(values) == len(self.dates)
        return is_rows and values.is_floating_point()

    @property
    def steps(self) -> int | None:
        """The days in each window, where each day has one."""
        values = self.values
        if isinstance(values, Windows):
            return values.source.shape[1 - values.axis]
        is_a_batch = isinstance(values, Tensor) and values.ndim == 3 and len(self.dates) in values.shape[:2]
        return values.shape[:2].numel() // len(self.dates) if is_a_batch else None

    def flow_in(self, output: Any) -> Tensor:
        """The flow on each day, in what a call gave."""
        return off_mps(flow_by_day(output, len(self.dates), self.steps)).double()

    def flow(self, network: nn.Module) -> Tensor:
        each = ({"flow": batch.flow_in(batch.call(network))[:count]} for batch, count in self.batches())
        return joined(each, len(self.dates))["flow"]

    def in_windows(self, network: nn.Module, window: int) -> "NetworkInputs":
        """From a table of days to the window that ends on each, where it has no gap."""
        table = self.values
        if not isinstance(table, Tensor) or table.ndim != 2:
            raise HydrokeError("With `window`, the inputs are a table with a row for each day.")
        if not isinstance(window, Integral):
            raise HydrokeError(f"window is a whole number of days, not {window!r}.")
        require_within("window", window, 1, len(table))
        unbroken = complete_over(table.isfinite().all(1).cpu().numpy(), 1 - window, 0)
        if isinstance(self.dates, pd.DatetimeIndex):
            days = (self.dates.tz_localize(None).normalize() - pd.Timestamp(0)).days.to_numpy()
            unbroken &= days - np.roll(days, window - 1) == window - 1
        if not unbroken.any():
            raise HydrokeError(f"The inputs have no {window} days in a row without a gap.")
        source = table.unfold(0, window, 1).mT
        rows = np.flatnonzero(unbroken) - window + 1
        windows = Windows(source, rows, 0, batch_size(network, source, 0), table)
        self._try_windows(network, source[rows[[0, len(rows) // 2, -1]]])
        return replace(self, values=windows, dates=self.dates[unbroken])

    @torch.no_grad()
    def _try_windows(self, network: nn.Module, windows: Tensor) -> None:
        """Refuse a network that fails on windows, or whose flow in one is much changed by its neighbours in the batch."""
        changed = windows + windows.new_tensor([1, 0, 1]).view(3, 1, 1)
        with explaining_shape(windows):
            outputs = [call_network(network, self.forward, batch) for batch in (windows, changed)]
        try:
            usual, other = (first_tensor(output, "The network") for output in outputs)
        except HydrokeError:  # `record` takes any output
            return
        if usual.shape[:1] == (3,):
            moved = (other - usual).abs().reshape(3, -1).amax(1)
            if moved[1] > MOST_FROM_NEIGHBOURS * moved.max() + 1e-5 * usual.abs().max():
                raise HydrokeError(f"Given `window`, {DEPENDS_ON_BATCH}.")

    def _batched_if_windows(self, network: nn.Module) -> "NetworkInputs":
        """These inputs as `Windows`, if they are a tensor with a window for each day.

        A tensor is cut along an axis if a few of its slices give the same output alone as among others.
        """
        source, days = self.values, len(self.dates)
        if not isinstance(source, Tensor) or source.ndim != 3 or 1 in source.shape[:2]:
            return self
        for axis in (0, 1):
            if source.shape[axis] == days and self._independent(network, axis):
                windows = Windows(source, np.arange(days), axis, batch_size(network, source, axis))
                return replace(self, values=windows)
        if source.shape[:2] == (days, days):
            raise HydrokeError(
                f"Cannot tell the days from the steps in shape {tuple(source.shape)}. Leave one day out."
            )
        return self

    @torch.no_grad()
    def _independent(self, network: nn.Module, axis: int) -> bool:
        rows = torch.linspace(0, len(self.dates) - 1, 7, device=self.values.device).long()
        try:
            forwards, backwards = (
                first_tensor(replace(self, values=self.values.index_select(axis, order)).call(network), "It")
                for order in (rows, rows.flip(0))
            )
        except Exception:  # a `forward` that is tied to the whole record can fail in any way
            return False
        return any(
            size == len(rows) and torch.allclose(forwards, backwards.flip(place), rtol=1e-3, atol=1e-5)
            for place, size in enumerate(forwards.shape)
        )

    def on(self, days: pd.Index) -> "NetworkInputs":
        """Only the windows of `days`. Other inputs cannot be thinned, and stay whole."""
        if not isinstance(self.values, Windows):
            return self
        kept = self.dates.isin(days)
        return replace(self, values=replace(self.values, rows=self.values.rows[kept]), dates=self.dates[kept])

    @property
    def is_batched(self) -> bool:
        return isinstance(self.values, Windows)

    def sample(self, days: pd.Index) -> "NetworkInputs":
        """One batch of windows, spread evenly over `days`. Other inputs stay whole."""
        if not isinstance(self.values, Windows):
            return self
        spread = np.linspace(0, len(days) - 1, self.values.batch_size).astype(int)
        return next(self.on(days[spread]).batches())[0]

    def batches(self) -> Iterator[tuple["NetworkInputs", int]]:
        """Parts that the network can take in one call, each with the number of its days that count."""
        windows = self.values
        if not isinstance(windows, Windows):
            yield self, len(self.dates)
            return
        for first in range(0, len(self.dates), windows.batch_size):
            # The last batch is padded, so that its size too is like that of no other axis.
            days = np.arange(first, first + windows.batch_size).clip(max=len(self.dates) - 1)
            rows = torch.tensor(windows.rows[days], device=windows.source.device)
            inputs = windows.source[rows] if windows.axis == 0 else windows.source[:, rows]
            batch = replace(self, values=inputs.contiguous(), dates=self.dates[days])
            yield batch, min(windows.batch_size, len(self.dates) - first)


def joined(batches: Iterable[Mapping[str, Tensor]], rows: int) -> dict[str, Tensor]:
    """Each name's tensors end to end, which makes so many `rows`.

    They are filled in as they come. A thousand small results, kept between the batches' large ones, would fragment
    memory by gigabytes.
    """
    whole: dict[str, Tensor] = {}
    first = 0
    for batch in batches:
        count = 0
        for name, part in batch.items():
            if name not in whole:
                whole[name] = part.new_empty(rows, *part.shape[1:])
            count = min(len(part), rows - first)
            whole[name][first : first + count] = part[:count]
        first += count
    return whole


def batch_size(network: nn.Module, source: Tensor, axis: int, windows: int | None = None) -> int:
    """How many windows one call gets. That bounds the memory, and is the size of no other axis, so that the days can be found.

    `windows` is how many there are in all, if not those of `source`.
    """
    widths = {width_of(layer) or 1 for layer in network.modules()}
    steps, features = (size for place, size in enumerate(source.shape) if place != axis)
    longest = max(steps, features) if any(isinstance(one, nn.Conv1d) for one in network.modules()) else steps
    inner = (_inner_width(layer, steps) for layer in network.modules())
    numbers = longest * max(*widths, *inner, min(steps, features))
    room = BATCH_NUMBERS * (ON_A_GPU if source.is_cuda else 1)
    size = int(np.clip(room // numbers, 11, (windows or source.shape[axis]) + 11))
    while size in widths or size in (steps, features):
        size += 1
    return size


def _inner_width(layer: nn.Module, steps: int) -> int:
    """The numbers that a layer holds for each step and does not return: its gates, or its attention to other steps."""
    if isinstance(layer, nn.MultiheadAttention):
        return layer.num_heads * steps
    return 3 * layer.hidden_size if isinstance(layer, nn.RNNBase) else 0


def _dates_of(network: nn.Module, inputs: Any, dates: Any) -> pd.Index:
    if isinstance(inputs, PackedSequence):
        raise HydrokeError(
            "The inputs are a packed sequence, which cannot be cut into days. Give a table with a row for each day, "
            "and pack it in `forward`."
        )
    if dates is not None:
        return pd.Index(dates)
    if not isinstance(inputs, pd.DataFrame | Tensor | np.ndarray):
        raise HydrokeError("Give `dates`: the day of each row or window of the inputs.")
    if isinstance(inputs, pd.DataFrame):
        return inputs.index
    time_first = any(getattr(module, "batch_first", True) is False for module in network.modules())
    if inputs.ndim == 3 and len(inputs) > 1 and time_first:
        raise HydrokeError("Give `dates`: this network may take its days on either of two axes.")
    return pd.RangeIndex(max(inputs.shape) if inputs.ndim == 3 and len(inputs) == 1 else len(inputs))
