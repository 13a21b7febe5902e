"""Which inputs each unit and the output respond to."""

from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.instrument.hooks import Recorder, unit_names


def sensitivities(
    network: nn.Module, recorder: Recorder, inputs: pd.DataFrame, train: pd.Index
) -> pd.DataFrame | None:
    """Slopes on training days, in standard deviations of the unit per standard deviation of the input.

    `mean` keeps the sign and `strength` is the mean size. An input is raised on all days at once, so for
    a network with memory this is its response to a lasting change. Of windows, one batch is used.
    They are central differences, since torch's fast recurrent kernels have no forward-mode derivative.
    """
    recorder = recorder.sample(train)
    values = recorder.feed.inputs
    rows = torch.tensor(recorder.dates.isin(train))
    step = torch.finfo(values.dtype).eps ** (1 / 3)

    def respond(nudge: Tensor) -> Tensor:
        flow, layers = replace(recorder, feed=replace(recorder.feed, inputs=values + nudge)).run(network)
        return torch.cat([*(units[rows].double() for units in layers.values()), flow[rows, None]], 1)

    labels = [
        name for layer, units in recorder.units(network).items() for name in unit_names(layer, units.shape[1])
    ]
    spreads = respond(values.new_zeros(())).std(0)
    nudges = step * values.new_tensor(inputs.loc[train].std().tolist()).diag()
    tables = []
    for name, nudge in zip(inputs.columns, nudges, strict=True):
        if inputs[name].nunique() > 1:
            slopes = ((respond(nudge) - respond(-nudge)) / (2 * step * spreads)).cpu()
            summary = {"mean": slopes.mean(0).numpy(), "strength": slopes.abs().mean(0).numpy()}
            tables.append(pd.DataFrame({"unit": [*labels, "output"], "input": str(name), **summary}))
    return pd.concat(tables, ignore_index=True) if tables else None
