"""The last linear layer, where a network's flow is read off a weighted sum of the recorded units."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.recording import Recorder, unit_names
from hydroke_torch.hooks.recurrent import CELL
from hydroke_torch.networks.shapes import by_day, off_mps

TOLERANCE = 1e-4
COMPARED_DAYS = 1000


@dataclass(frozen=True, eq=False)
class Readout:
    """A network's read-out: `layer` weighs the units named `units`, and flow rises or falls with its output.

    `bounds` are the least and the most that a unit can pass on, where its kind of layer has any.
    """

    layer: nn.Linear
    units: list[str]
    bounds: tuple[float, float] | None

    @contextmanager
    def terms(self) -> Iterator[list[Tensor]]:
        """Collects the weighted units of each call, with the units on the last axis."""
        found: list[Tensor] = []
        with self.layer.register_forward_hook(lambda one, given, _: found.append(given[0] * one.weight[0])):
            yield found


def find_readout(network: nn.Module, recorder: Recorder) -> Readout | None:
    """The network's read-out. None unless the recorded units alone settle the flow, through one weighted sum."""
    calls: list[tuple[nn.Linear, Tensor]] = []
    with ExitStack() as hooks:
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.out_features == 1:
                hook = layer.register_forward_hook(lambda one, given, _: calls.append((one, given[0])))
                hooks.enter_context(hook)
        flow, _, layers = recorder.sample(recorder.dates).run_with_outputs(network)
    if not calls:
        return None
    layer, given = calls[-1]
    try:
        summed = off_mps(by_day(given, len(flow), given.ndim - 1, "The read-out"))
    except HydrokeError:
        return None
    known = flow.isfinite() & summed.isfinite().all(1)
    if not known.any() or not _is_monotonic((summed @ layer.weight[0].to(summed))[known], flow[known]):
        return None
    some = known.nonzero()[:, 0]
    some = some[:: max(1, len(some) // COMPARED_DAYS)]
    for label, units in layers.items():
        if units.shape == summed.shape and torch.allclose(units[some], summed[some].to(units), atol=1e-6):
            return Readout(layer, unit_names(label, units.shape[1]), _bounds(network, label))
    return None


def _bounds(network: nn.Module, label: str) -> tuple[float, float] | None:
    layer = network.get_submodule(label.partition("#")[0].removesuffix(CELL))
    if type(layer) is nn.Sigmoid:
        return 0.0, 1.0
    gated = isinstance(layer, nn.RNNBase) and layer.mode != "RNN_RELU" and not layer.proj_size
    return (-1.0, 1.0) if gated or type(layer) is nn.Tanh else None


def highest_flow(network: nn.Module, recorder: Recorder, readout: Readout) -> float:
    """The flow with every unit at whichever bound raises it. No weather can give more, and none may give that much."""
    assert readout.bounds is not None
    sample, flows = replace(recorder.sample(recorder.dates), layers=()), []
    for ends in (readout.bounds, readout.bounds[::-1]):
        extreme = torch.where(readout.layer.weight[0] > 0, *ends).to(readout.layer.weight)
        with readout.layer.register_forward_pre_hook(lambda _, given, at=extreme: at.expand_as(given[0])):
            flows.append(float(sample.run(network)[0].nan_to_num().max()))
    return max(flows)


def _is_monotonic(x: Tensor, y: Tensor) -> bool:
    steps = y[x.argsort()].diff()
    slack = TOLERANCE * (y.max() - y.min())
    return bool((steps >= -slack).all() or (steps <= slack).all())
