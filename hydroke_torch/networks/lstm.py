"""An LSTM with a linear read-out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hydroke_torch.data.samples import PAPER_LAGS
from hydroke_torch.errors import require_within
from hydroke_torch.networks.recipe import WINDOW_DAYS, Recipe
from hydroke_torch.runtime import seeded

FORGET_BIAS = 3.0
"""Starts the cells with a memory of about three weeks."""
MOST_CELLS_JOINED = 256
"""Joined LSTMs cost the square of their cells, which pays only while a GPU would otherwise be waiting."""


class LSTM(nn.Module):
    """Maps (days, inputs) or (batch, days, inputs) to one flow a day, in float32.

    `record` gives its hidden states as `lstm` and its cell states as `lstm:cell`.

    Args:
        inputs: The number of input columns.
        cells: The number of cells.
        seed: Draws the starting weights.

    Example:
        >>> hk.LSTM(3, 32)(torch.zeros(365, 3)).shape
        torch.Size([365, 1])
    """

    hidden_layers = ("lstm:cell",)
    window_days = WINDOW_DAYS

    def __init__(self, inputs: int, cells: int = 32, *, seed: int = 0) -> None:
        super().__init__()
        require_within("The number of inputs and of cells", min(inputs, cells), 1, 10**6)
        self.sizes = (inputs, cells, 1)
        with seeded(seed):
            self.lstm = nn.LSTM(inputs, cells, batch_first=True, dtype=torch.float32)
            self.output = nn.Linear(cells, 1, dtype=torch.float32)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """What this class adds to its layers' own initialisation."""
        self.lstm.get_parameter("bias_hh_l0").view(4, -1)[1] = FORGET_BIAS

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.lstm(inputs.to(self.output.weight.dtype))[0]).to(inputs.dtype)

    @staticmethod
    def run_side_by_side(networks: Sequence["LSTM"], inputs: Tensor) -> Tensor:
        """(networks, batch, days, inputs) to (networks, batch, days, 1)."""
        size = max(1, MOST_CELLS_JOINED // networks[0].sizes[1])
        groups = (slice(first, first + size) for first in range(0, len(networks), size))
        return torch.cat([LSTM._run_joined(networks[group], inputs[group]) for group in groups])

    @staticmethod
    def _run_joined(networks: Sequence["LSTM"], inputs: Tensor) -> Tensor:
        """As one LSTM with block-diagonal weights."""
        if len(networks) == 1:
            return networks[0](inputs[0])[None]

        def joined(name: str) -> Tensor:
            gates = zip(*(network.lstm.get_parameter(name).chunk(4) for network in networks), strict=True)
            return torch.cat(
                [torch.block_diag(*gate) if "weight" in name else torch.cat(gate) for gate in gates]
            )

        weights = [joined(f"{kind}_{source}_l0") for kind in ("weight", "bias") for source in ("ih", "hh")]
        start = inputs.new_zeros(1, inputs.shape[1], weights[1].shape[1])
        side_by_side = inputs.movedim(0, 2).flatten(2)
        hidden = torch.lstm(
            side_by_side, (start, start), weights, True, 1, 0.0, torch.is_grad_enabled(), False, True
        )[0]
        parts = hidden.chunk(len(networks), -1)
        return torch.stack([network.output(part) for network, part in zip(networks, parts, strict=True)])


RECIPE = Recipe(
    title="LSTM",
    build=lambda inputs, hidden, _, seed: LSTM(inputs, *hidden, seed=seed),
    powers={"flow": 0.5},
    defaults={"weather_only": True, "hidden": 32, "rain_lags": 1, "seeds": 3},
    has_memory=True,
    hidden_states="lstm",
    baseline_lags=PAPER_LAGS,
)
