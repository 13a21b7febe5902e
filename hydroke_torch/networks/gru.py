"""A GRU with a linear read-out."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from hydroke_torch.errors import require_within
from hydroke_torch.networks import lstm
from hydroke_torch.networks.recipe import WINDOW_DAYS
from hydroke_torch.runtime import seeded

KEEP_BIAS = 3.0
"""On the update gate. It starts the units with a memory of about three weeks."""


class GRU(nn.Module):
    """A network of gated recurrent units (Cho et al. 2014) in one layer, with a linear read-out.

    Each day, with inputs x and yesterday's hidden states h, which start at zero:

        r, z = σ(W x + U h + b)        the reset and update gates, each with its own weights
        h = z h + (1 - z) tanh(W x + b + r (U h + b'))
        flow = w · h + b

    As in torch, r acts after U, whereas the source has it before. The bias of z starts near 3, for a memory of about
    three weeks.

    It maps (days, inputs) or (batch, days, inputs) to one flow a day, in float32. Its units are the layer `gru`.

    Args:
        inputs: The number of input columns.
        units: The number of hidden units.
        seed: Draws the starting weights.

    Example:
        >>> hk.GRU(3, 32)(torch.zeros(365, 3)).shape
        torch.Size([365, 1])
    """

    hidden_layers = ("gru",)
    window_days = WINDOW_DAYS

    def __init__(self, inputs: int, units: int = 32, *, seed: int = 0) -> None:
        super().__init__()
        require_within("The number of inputs and of units", min(inputs, units), 1, 10**6)
        self.sizes = (inputs, units, 1)
        with seeded(seed):
            self.gru = nn.GRU(inputs, units, batch_first=True, dtype=torch.float32)
            self.output = nn.Linear(units, 1, dtype=torch.float32)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Set the update gate's bias. The layers initialise their other weights themselves."""
        self.gru.get_parameter("bias_hh_l0").view(3, -1)[1] = KEEP_BIAS

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.gru(inputs.to(self.output.weight.dtype))[0]).to(inputs.dtype)


RECIPE = replace(
    lstm.RECIPE,
    title="GRU",
    build=lambda inputs, hidden, _, seed: GRU(inputs, *hidden, seed=seed),
)
