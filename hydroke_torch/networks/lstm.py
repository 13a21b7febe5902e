"""An LSTM with a linear read-out."""

import torch
from torch import Tensor, nn

from hydroke_torch.errors import require_within
from hydroke_torch.networks.inputs import PAPER_LAGS
from hydroke_torch.networks.recipe import WINDOW_DAYS, Recipe
from hydroke_torch.runtime import seeded

FORGET_BIAS = 3.0
"""On the forget gate. It starts the cells with a memory of about three weeks."""


class LSTM(nn.Module):
    """A long short-term memory network (Hochreiter & Schmidhuber 1997) of one layer, with a linear read-out.

    Each day, with inputs x, and yesterday's hidden states h and cell states c, which start at zero:

        i, f, o = σ(W x + U h + b)        the input, forget and output gates, each with its own weights
        c = f c + i tanh(W x + U h + b)
        h = o tanh(c)
        flow = w · h + b

    The forget gate is a later addition (Gers et al. 2000). Its bias starts near 3, for a memory of about three weeks.

    It maps (days, inputs) or (batch, days, inputs) to one flow a day, in float32.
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
        """Set the forget gate's bias. The layers initialise their other weights themselves."""
        self.lstm.get_parameter("bias_hh_l0").view(4, -1)[1] = FORGET_BIAS

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.lstm(inputs.to(self.output.weight.dtype))[0]).to(inputs.dtype)


RECIPE = Recipe(
    title="LSTM",
    build=lambda inputs, hidden, _, seed: LSTM(inputs, *hidden, seed=seed),
    powers={"flow": 0.5},
    defaults={"weather_only": True, "hidden": 32, "rain_lags": 1, "seeds": 3},
    has_memory=True,
    baseline_lags=PAPER_LAGS,
)
