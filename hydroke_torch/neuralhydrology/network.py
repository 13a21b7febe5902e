"""A neuralhydrology model in one basin, as a module from daily weather to flow in mm/day."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.neuralhydrology.data_set import BasinData
from hydroke_torch.neuralhydrology.heads import (
    NegativeFlow,
    asymmetric_laplace,
    gaussian_mixture,
    quantile_grid,
)


class NetworkInBasin(nn.Module):
    """Maps (batch, days, inputs), as `BasinData` has them, to flow in mm/day.

    It holds the run's scaling and the basin's attributes.
    """

    hidden_layers: tuple[str, ...]
    centres: Tensor
    scales: Tensor

    def __init__(self, config: Any, data: BasinData) -> None:
        super().__init__()
        self.names = list(data.inputs)
        self.flow_centre, self.flow_scale = map(float, data.scaling.loc[data.target])
        self.negative_flow = NegativeFlow.of(config, data.target)
        for buffer, part in (("centres", "centre"), ("scales", "scale")):
            self.register_buffer(buffer, torch.tensor(data.scaling[part][self.names].tolist()))
        self.static_keys = list(data.statics)
        for key, values in data.statics.items():
            self.register_buffer(key, values.clone())

    def scaled(self, windows: Tensor) -> dict[str, Any]:
        """A batch as neuralhydrology's models take it."""
        columns = ((windows - self.centres) / self.scales).split(1, -1)
        statics = {key: getattr(self, key).expand(len(windows), -1) for key in self.static_keys}
        return {"x_d": dict(zip(self.names, columns, strict=True)), **statics}

    def in_mm(self, output: Tensor) -> Tensor:
        return output * self.flow_scale + self.flow_centre

    def clipped(self, flow: Tensor) -> Tensor:
        return flow.clamp(min=0) if self.negative_flow.clipped else flow


class RecurrentInBasin(NetworkInBasin):
    """An LSTM, an EA-LSTM or a GRU, with a regression, GMM or CMAL head. It gives each window's last day."""

    def __init__(self, model: Any, data: BasinData) -> None:
        super().__init__(model.cfg, data)
        self.entity_aware, self.kind_of_head = model.cfg.model == "ealstm", model.cfg.head.lower()
        targets = model.cfg.target_variables
        self.place, self.targets = targets.index(data.target), len(targets)
        self.embedding, self.head = copy.deepcopy((model.embedding_net, model.head))
        self.memory = self._plain_layer(model)
        self.memory.batch_first = True
        self.hidden_layers = ("memory:cell" if isinstance(self.memory, nn.LSTM) else "memory",)

    def forward(self, windows: Tensor) -> Tensor:
        outputs = self.head(self._hidden(self.scaled(windows))[:, -1])
        # Each output holds the values of all targets, one target after another.
        own = {name: values.chunk(self.targets, -1)[self.place] for name, values in outputs.items()}
        if self.kind_of_head == "regression":
            return self.clipped(self.in_mm(own["y_hat"][:, 0]))
        weights = own["pi"] / own["pi"].sum(-1, keepdim=True)
        if self.kind_of_head == "gmm":
            mixture = gaussian_mixture(self.in_mm(own["mu"]), own["sigma"] * self.flow_scale, weights)
            return self.negative_flow.mean(mixture)
        # Unlike a GMM's, a negative sample is drawn again from the same component.
        components = asymmetric_laplace(self.in_mm(own["mu"]), own["b"] * self.flow_scale, own["tau"])
        return (weights * self.negative_flow.mean(components)).sum(-1)

    def _hidden(self, batch: dict[str, Any]) -> Tensor:
        embedded = self.embedding(batch, concatenate_output=not self.entity_aware)
        return self.memory((embedded[0] if self.entity_aware else embedded).transpose(0, 1))[0]

    @torch.no_grad()
    def _plain_layer(self, model: Any) -> nn.RNNBase:
        """The model's recurrence as one of torch's own layers, whose cells can be recorded and held."""
        if model.cfg.model == "customlstm":
            cell = model.cell
            return _lstm(cell.w_ih, cell.w_hh, cell.b_ih + cell.b_hh)
        if self.entity_aware:
            statics = torch.cat([getattr(self, key) for key in self.static_keys])
            admit = model.input_gate(model.embedding_net.statics_embedding(statics))
            return _with_constant_input_gate(model.dynamic_gates, admit)
        return copy.deepcopy(model.gru if model.cfg.model == "gru" else model.lstm)


class UmalInBasin(RecurrentInBasin):
    """A network with a UMAL head. Its quantile, tau, is an input, so it runs once for each tau of a grid.

    The units that are judged are its hidden states' mean over tau.
    """

    taus: Tensor
    tau_weights: Tensor

    def __init__(self, model: Any, data: BasinData) -> None:
        super().__init__(model, data)
        low, high = model.cfg.tau_down, model.cfg.tau_up
        if not 0 < low <= high < 1:
            raise HydrokeError(f"With tau from {low} to {high}, a UMAL head's flow has no mean to judge.")
        if self.targets > 1:  # neuralhydrology's samples then mix the targets up
            raise HydrokeError("A UMAL head with several targets is not covered. Use hk.examine_basins.")
        for name, values in zip(("taus", "tau_weights"), quantile_grid(low, high), strict=True):
            self.register_buffer(name, values.view(-1, 1, 1))
        self.mean_hidden = Units(self.memory.hidden_size)
        self.hidden_layers = ("mean_hidden",)

    def forward(self, windows: Tensor) -> Tensor:
        batch = self.scaled(windows.repeat(len(self.taus), 1, 1))
        batch["x_d"]["_tau"] = self.taus.expand(-1, *windows.shape[:2]).flatten(0, 1)[..., None]
        hidden = self._hidden(batch).unflatten(0, (len(self.taus), -1))
        mean = (self.tau_weights[..., None] * hidden).sum(0)
        held_by = self.mean_hidden(mean) - mean  # zero, unless a hook holds a unit
        own = self.head(hidden[:, :, -1] + held_by[:, -1])
        components = asymmetric_laplace(self.in_mm(own["mu"]), own["b"] * self.flow_scale, self.taus)
        return (self.tau_weights * self.negative_flow.mean(components)).sum(0)[:, 0]


class Units(nn.Identity):
    """A place for hooks to record and hold (batch, days, units)."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size


def _lstm(from_inputs: Tensor, from_hidden: Tensor, bias: Tensor) -> nn.LSTM:
    lstm = nn.LSTM(from_inputs.shape[1], from_hidden.shape[1], device="meta").to_empty(device="cpu")
    weights = {"weight_ih_l0": from_inputs, "weight_hh_l0": from_hidden}
    lstm.load_state_dict(weights | {"bias_ih_l0": bias, "bias_hh_l0": torch.zeros_like(bias)})
    return lstm


def _with_constant_input_gate(gates: Any, admit: Tensor) -> nn.LSTM:
    """In one basin an EA-LSTM is an LSTM whose input gate is the constant `admit`."""

    def reordered(values: Tensor, input_gate: Tensor | None = None) -> Tensor:
        forget, output, candidate = values.chunk(3)
        return torch.cat(
            [torch.zeros_like(forget) if input_gate is None else input_gate, forget, candidate, output]
        )

    return _lstm(reordered(gates.weight_ih.T), reordered(gates.weight_hh.T), reordered(gates.bias, admit))
