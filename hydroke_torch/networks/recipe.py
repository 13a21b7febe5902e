"""Everything in which one kind of network differs from another in a study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from hydroke_torch.networks.inputs import Lags

WINDOW_DAYS = 540
"""The length of the random windows on which our recurrent networks learn."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """One kind of network.

    Attributes:
        title: Its name in reports.
        build: From the number of inputs, the hidden sizes, the activation's name and a seed.
        powers: The columns that are raised to a power before standardising, which tames the largest events.
        defaults: The study's options whose defaults it changes.
        has_memory: It takes the record as one sequence, so gaps in its inputs are filled.
        is_made_of_stores: Its neurons hold water. It takes the weather and the season unscaled, and has its own training.
        is_scaled: Its inputs and its flow are standardised. Otherwise they are in mm/day and °C.
        takes_batches: It takes (batch, days, inputs) and no other shape.
        baseline_lags: The inputs of the linear model beside it, where its own would say little.
        optimizer: The one it must be trained with, if any.
        regularised: Whether Levenberg-Marquardt is Bayesian, and stops short.
        amplified: Whether seeds are also compared on larger floods, to find the central one.
        tidy: Puts a trained network's units in a standard order, given its training inputs.
        as_in_the_paper: The recipe that `--paper` takes in its place.
    """

    title: str
    build: Callable[[int, tuple[int, ...], str, int], nn.Module]
    powers: Mapping[str, float]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    has_memory: bool = False
    is_made_of_stores: bool = False
    is_scaled: bool = True
    takes_batches: bool = False
    baseline_lags: Lags | None = None
    optimizer: str | None = None
    regularised: bool = True
    amplified: bool = False
    tidy: Callable[[Any, Tensor], None] | None = None
    as_in_the_paper: "Recipe | None" = None

    def restored(self, sizes: Sequence[int], activation: str, arrays: Mapping[str, Any]) -> nn.Module:
        """A network of these layer sizes, with saved weights."""
        network = self.build(sizes[0], tuple(sizes[1:-1]), activation, 0)
        network.load_state_dict({key: torch.tensor(array) for key, array in arrays.items()})
        return network
