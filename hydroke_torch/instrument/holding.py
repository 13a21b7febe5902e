"""Taking one unit out of a network, by holding its output still."""

import copy
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import count

from torch import Tensor, nn

from hydroke_torch.instrument.feed import Feed
from hydroke_torch.instrument.hooks import Recorder, visiting
from hydroke_torch.instrument.recurrent import CELL, freeze_feedback, is_simple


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
