"""The multilayer perceptron: the paper's 6-4-1 network, and deeper ones."""

from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.networks.recipe import Recipe
from hydroke_torch.runtime import seeded

ACTIVATIONS = {"logistic": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU, "gelu": nn.GELU}


class MLP(nn.Module):
    """A multilayer perceptron: a feed-forward network with a linear output.

    From the inputs h₀, through hidden layers k = 1 to n with the activation f:

        hₖ = f(Wₖ hₖ₋₁ + bₖ)        by default the logistic, f(z) = 1 / (1 + exp(-z))
        output = W hₙ + b

    The network of Vidyarthi & Jain (2023) has six inputs and one hidden layer of four neurons.

    Its layers are `linear1`, `hidden1` (the activations), `linear2`, `hidden2`, ... and `output`. Its weights are
    float64, and the output has the dtype of the inputs.

    Args:
        *sizes: The number of inputs, of neurons in each hidden layer, and of outputs.
        activation: "logistic", "tanh", "relu" or "gelu".
        seed: Draws the starting weights.

    Example:
        >>> network = hk.MLP(6, 4, 1)  # the paper's
    """

    def __init__(self, *sizes: int, activation: str = "logistic", seed: int = 0) -> None:
        super().__init__()
        require_choice("activation", activation, ACTIVATIONS)
        if len(sizes) < 2 or min(sizes) < 1:
            raise HydrokeError(f"An MLP needs two or more positive sizes, such as 6, 4, 1, not {sizes}.")
        self.sizes, self.activation = sizes, activation
        self.hidden_layers = tuple(f"hidden{depth}" for depth in range(1, len(sizes) - 1))
        with seeded(seed):
            for depth, (before, after) in enumerate(pairwise(sizes[:-1]), start=1):
                self.add_module(f"linear{depth}", nn.Linear(before, after, dtype=torch.float64))
                self.add_module(f"hidden{depth}", ACTIVATIONS[activation]())
            self.output = nn.Linear(sizes[-2], sizes[-1], dtype=torch.float64)

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs.to(self.output.weight.dtype)
        for layer in self.children():
            values = layer(values)
        return values.to(inputs.dtype) if inputs.is_floating_point() else values

    @torch.no_grad()
    def canonicalise(self, inputs: Tensor) -> None:
        """Without changing the output, turn each unit to rise with it, and put the most influential first.

        Training leaves signs and order to chance. ReLU and GELU units cannot be turned, only ordered.
        """
        layers = list(self.children())
        for depth in range(0, len(layers) - 1, 2):
            before, _, after = layers[depth : depth + 3]
            assert isinstance(before, nn.Linear) and isinstance(after, nn.Linear)
            hidden = nn.Sequential(*layers[: depth + 2])(inputs.to(before.weight))
            with torch.enable_grad():
                output = nn.Sequential(*layers[depth + 2 :])(hidden.requires_grad_())
                (slope,) = torch.autograd.grad(output.sum(), hidden)
            if self.activation in ("logistic", "tanh"):
                falling = slope.mean(0) < 0
                if self.activation == "logistic":  # σ(z) = 1 - σ(-z)
                    after.bias.add_((after.weight * falling).sum(1))
                sign = torch.where(falling, -1, 1).to(slope)
                before.weight.mul_(sign[:, None])
                before.bias.mul_(sign)
                after.weight.mul_(sign)
            influence = slope.abs().mean(0) * hidden.std(0)
            order = influence.argsort(descending=True, stable=True)
            before.weight.copy_(before.weight[order])
            before.bias.copy_(before.bias[order])
            after.weight.copy_(after.weight[:, order])


_PAPER = Recipe(
    title="MLP",
    build=lambda inputs, hidden, activation, seed: MLP(inputs, *hidden, 1, activation=activation, seed=seed),
    powers={},
    optimizer="lm",
    regularised=False,
    amplified=True,
    tidy=MLP.canonicalise,
)
RECIPE = replace(
    _PAPER, powers={"flow": 0.5, "rain": 0.75}, optimizer=None, regularised=True, as_in_the_paper=_PAPER
)
