"""Calling any network without changing it: its mode, and inputs of its own dtype and device."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.runtime import every_core

LEAST_DAYS_TO_SHARE = 4000
"""A batch of so many days in all is worth sharing among the cores."""

Forward = Callable[[Any, Any], Any]
"""From a network and its inputs to its flow, in place of the plain call."""


def call_network(network: nn.Module, forward: Forward | None, inputs: Any) -> Any:
    if isinstance(inputs, Tensor):
        inputs = inputs.clone()  # a network may change them in place
    is_large = (
        isinstance(inputs, Tensor) and inputs.ndim == 3 and inputs.shape[:2].numel() >= LEAST_DAYS_TO_SHARE
    )
    with in_mode(network), every_core() if is_large and len(inputs) > 1 else nullcontext():
        return forward(network, inputs) if forward else network(inputs)


def copy_of(network: nn.Module) -> nn.Module:
    """A deep copy. cuDNN needs a recurrent layer's weights in one block, which copying takes apart."""
    copied = copy.deepcopy(network)
    for layer in copied.modules():
        if isinstance(layer, nn.RNNBase):
            layer.flatten_parameters()
    return copied


@contextmanager
def in_mode(network: nn.Module, training: bool = False) -> Iterator[None]:
    """Evaluation (or training) mode, after which each submodule gets its own mode back."""
    switched = [module for module in network.modules() if module.training != training]
    try:
        for module in switched:
            module.training = training
        yield
    finally:
        for module in switched:
            module.training = not training


def as_tensor(values: Any, network: nn.Module) -> Any:
    """Tables and arrays as tensors that suit the network's weights. Anything else is left alone."""
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray):
        values = torch.tensor(np.ascontiguousarray(values, dtype=float))
    weight = next(network.parameters(), None)
    if not isinstance(values, Tensor) or weight is None:
        return values
    return values.to(weight) if values.is_floating_point() else values.to(weight.device)
