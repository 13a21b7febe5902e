"""Forward hooks that record hidden units as a dated table, and leave the network as it was."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.layer_choice import Layers, layer_names, layers_to_try
from hydroke_torch.hooks.recurrent import CELL, cell_states, with_sequence
from hydroke_torch.networks.calling import Forward
from hydroke_torch.networks.network_inputs import NetworkInputs, joined
from hydroke_torch.networks.shapes import (
    agree,
    by_day,
    day_axis,
    ending_on_the_day,
    find_unit_axis,
    first_tensor,
    off_mps,
    repacked,
    unpacked,
    width_of,
)

Units = dict[str, Tensor]
"""(days, units) for each layer, or for each call of a layer that runs more than once."""
LayerVisitor = Callable[[str, Tensor, int], Tensor | None]
Intervention = Callable[[NetworkInputs], AbstractContextManager]
"""A change to a network: it sets hooks of its own for the length of one call."""

_FLOW = "#flow"
"""No layer has this label."""
FEWEST_UNITS = (4, 2)
"""Of a layer that is chosen, at first and then at least. A narrower one is often the output: a mean and a spread, say."""
FEWEST_STEPS, MOST_CALLS = 3, 64
"""A layer that runs once for each of more steps than the first is a loop over days. Any other may run up to the second."""


def unit_names(layer: str, width: int) -> list[str]:
    """The names of a layer's units: HN1, HN2, ... for an MLP's first, as in the paper; otherwise layer.1, layer.2, ..."""
    return [f"HN{unit}" if layer == "hidden1" else f"{layer}.{unit}" for unit in range(1, width + 1)]


def unit_table(units: Units, dates: pd.Index, names: Sequence[str] = ()) -> pd.DataFrame:
    names = names or [name for label, values in units.items() for name in unit_names(label, values.shape[1])]
    if not names:
        return pd.DataFrame(index=dates)
    values = torch.cat([values.double() for values in units.values()], 1)
    return pd.DataFrame(values.cpu().numpy(), dates, names)


@contextmanager
def visiting(
    network: nn.Module,
    names: Sequence[str],
    days: int,
    unit_axis: int | None,
    visit: LayerVisitor,
    reading: bool,
) -> Iterator[None]:
    """Show `visit` each call of the named layers, with its axis of units. A tensor that it returns replaces the output."""
    last_of_known_width: nn.Module | None = None

    def remember(layer: nn.Module, *_: Any) -> None:
        nonlocal last_of_known_width
        last_of_known_width = layer

    def hook(name: str, layer: nn.Module, arguments: tuple, keywords: dict, output: Any) -> Any:
        given = dict(zip(("input", "hx"), arguments, strict=False)) | keywords
        packed = isinstance(layer, nn.RNNBase) and isinstance(output[0], PackedSequence)
        if packed:
            batch_first = bool(layer.batch_first)
            output = unpacked(output[0], batch_first), output[1]
            given["input"] = unpacked(given["input"], batch_first)
        values = first_tensor(output, f"Layer {name!r}")
        if name.endswith(CELL):
            values = cell_states(
                layer, given.get("input"), given.get("hx"), output, days if reading else None
            )
        elif reading:
            values = ending_on_the_day(values, days, layer, given.get("input"))
        axis = find_unit_axis(values, days, layer, last_of_known_width) if unit_axis is None else unit_axis
        changed = visit(name, values, axis % values.ndim)
        if changed is None or isinstance(output, Tensor):
            return changed
        if isinstance(layer, nn.RNNBase):
            sequence, state = with_sequence(layer, output, changed)
            return (repacked(sequence, layer.batch_first) if packed else sequence), state
        return getattr(output, "_make", tuple)([changed, *output[1:]])  # a named tuple keeps its names

    with ExitStack() as hooks:
        for layer in filter(width_of, network.modules()):
            hooks.enter_context(layer.register_forward_hook(remember))
        for name in names:
            layer = network.get_submodule(name.removesuffix(CELL))
            hooks.enter_context(layer.register_forward_hook(partial(hook, name), with_kwargs=True))
        yield


@dataclass(frozen=True, eq=False)
class Recorder:
    """A recorder of the named `layers` of any network that takes these `inputs`."""

    inputs: NetworkInputs
    layers: tuple[str, ...]
    unit_axis: int | None = None
    is_layer_chosen: bool = False

    @classmethod
    def of(
        cls,
        network: nn.Module,
        inputs: Any,
        layer: Layers = None,
        *,
        dates: Any = None,
        forward: Forward | None = None,
        unit_axis: int | None = None,
        window: int | None = None,
    ) -> "Recorder":
        """Without `layer`, it records the last hidden layer that it can, or none."""
        layers = layer_names(network, layer)
        given = NetworkInputs.of(network, inputs, dates, forward, window)
        if layers is not None:
            return cls(given, layers, unit_axis)
        sample = given.sample(given.dates)
        candidates = [cls(sample, (name,), unit_axis) for name in layers_to_try(network, sample, given.steps)]
        worthy = (
            one.layers
            for least in FEWEST_UNITS
            for one in candidates
            if one._is_worth_judging(network, least)
        )
        return cls(given, next(worthy, ()), unit_axis, is_layer_chosen=True)

    @torch.no_grad()
    def _is_worth_judging(self, network: nn.Module, fewest_units: int) -> bool:
        """Whether the one layer can be recorded, has so many units, of which some vary, and bears on the output."""
        plain, days = [self.layers[0].removesuffix(CELL)], len(self.dates)
        try:
            units = list(self.units(network).values())[-1]
        except HydrokeError:
            return False
        units = units[units.isfinite().all(1)]
        if units.shape[1] < fewest_units or (units != units[:1]).any(0).sum() < 2:
            return False
        try:
            usual = first_tensor(self.inputs.call(network), "The network")
        except HydrokeError:  # `record` takes any output
            return True
        with visiting(network, plain, days, self.unit_axis, _shuffled, reading=False):
            changed = first_tensor(self.inputs.call(network), "The network")
        return not agree(usual.nan_to_num(), changed.nan_to_num())

    @property
    def dates(self) -> pd.Index:
        return self.inputs.dates

    def on(self, days: pd.Index) -> "Recorder":
        """A recorder that covers `days`, and is spared the others where it can be."""
        return replace(self, inputs=self.inputs.on(days))

    def sample(self, days: pd.Index) -> "Recorder":
        return replace(self, inputs=self.inputs.sample(days))

    def rows(self, days: pd.Index) -> np.ndarray:
        return self.dates.get_indexer(days)

    def units(self, network: nn.Module, intervention: Intervention | None = None) -> Units:
        return joined(self._each_batch(network, intervention, with_flow=False), len(self.dates))

    def run(self, network: nn.Module, intervention: Intervention | None = None) -> tuple[Tensor, Units]:
        """The flow on each day, and the units."""
        units = joined(self._each_batch(network, intervention, with_flow=True), len(self.dates))
        return units.pop(_FLOW), units

    def _each_batch(
        self, network: nn.Module, intervention: Intervention | None, with_flow: bool
    ) -> Iterator[Units]:
        for batch, count in self.inputs.batches():
            with intervention(batch) if intervention else nullcontext():
                output, units = self._record(network, batch, count)
            yield units | {_FLOW: batch.flow_in(output)[:count]} if with_flow else units

    def _record(self, network: nn.Module, batch: NetworkInputs, count: int) -> tuple[Any, Units]:
        days = len(batch.dates)
        calls: dict[str, list[Tensor]] = {name: [] for name in self.layers}

        def keep(name: str, values: Tensor, axis: int) -> None:
            # Copies, since a later in-place operation would change the values.
            if day_axis(values, days, skip=axis) is None and values.numel() == values.shape[axis]:
                calls[name].append(off_mps(values).flatten().clone())
            else:
                calls[name].append(off_mps(by_day(values, days, axis, f"Layer {name!r}"))[:count].clone())

        with visiting(network, self.layers, days, self.unit_axis, keep, reading=True):
            output = batch.call(network)
        units: Units = {}
        for name, each_call in calls.items():
            tables = _tables_of(name, each_call, days, batch.steps)
            units |= {f"{name}#{n}" if len(tables) > 1 else name: table for n, table in enumerate(tables, 1)}
        return output, units

    def run_with_outputs(self, network: nn.Module) -> tuple[Tensor, Units, Units]:
        """The flow, the units, and what each unit passes on: for an LSTM's cell, that is its hidden state."""
        plain_names = {name: name.removesuffix(CELL) for name in self.layers}
        both = tuple(dict.fromkeys([*plain_names, *plain_names.values()]))
        flow, units = replace(self, layers=both).run(network)
        own = {label: values for label, values in units.items() if label.partition("#")[0] in plain_names}
        return flow, own, {label: units[label.replace(CELL, "")] for label in own}


def _shuffled(name: str, values: Tensor, axis: int) -> Tensor:
    """A change that neither a later normalisation nor a later sum undoes."""
    return values.roll(1, axis) / 2


def _tables_of(name: str, calls: list[Tensor], days: int, steps: int | None) -> list[Tensor]:
    """A layer's tables of (days, units). Each of its `calls` gave such a table, or one row of units."""
    if not calls:
        raise HydrokeError(f"Layer {name!r} never ran, so there is nothing to record.")
    are_rows = calls[0].ndim == 1
    if are_rows and len(calls) == days:
        return [torch.stack(calls)]
    if not are_rows and steps and len(calls) == steps > FEWEST_STEPS:  # it steps through each window
        return calls[-1:]
    if are_rows and len(calls) == 1:
        raise HydrokeError(
            f"Layer {name!r} gives one row for the whole record, so its units have no value for each day. "
            "Name another layer, or leave `layer` out."
        )
    if are_rows or len(calls) > MOST_CALLS:
        raise HydrokeError(
            f"Layer {name!r} runs {len(calls):,} times for {days if are_rows else steps or days:,} days, so its "
            "calls cannot be matched to the days. Name a layer that runs once a day."
        )
    return calls


@torch.no_grad()
def record(
    network: nn.Module,
    inputs: Any,
    layer: Layers = None,
    *,
    dates: Any = None,
    forward: Forward | None = None,
    unit_axis: int | None = None,
    window: int | None = None,
) -> pd.DataFrame:
    """Each unit's activation on each day, for any module. The network is left as it was.

    Args:
        network: Any torch module.
        inputs: A dated table, or anything that the network takes together with its `dates`. Each day may be a row,
            a window, or a step of one long sequence.
        layer: The name of a layer, or several. "lstm:cell" gives an LSTM's cell states. By default, the last
            hidden layer that can be recorded. The columns bear its name.
        dates: The day of each row or window, where `inputs` is no dated table.
        forward: `forward(network, inputs)` replaces the plain call.
        unit_axis: The axis of the layer's units, where its shape leaves that open.
        window: For a network that takes (batch, window, inputs): it gets the window of the table that ends on each day.

    Returns:
        A column for each unit, by date. A layer that runs twice gives `layer#1` and `layer#2`.

    Example:
        >>> hk.record(study.network, study.inputs)
    """
    recorder = Recorder.of(
        network, inputs, layer, dates=dates, forward=forward, unit_axis=unit_axis, window=window
    )
    if not recorder.layers:
        raise HydrokeError("The network has no hidden layer whose units have a value for each day.")
    return unit_table(recorder.units(network), recorder.dates)
