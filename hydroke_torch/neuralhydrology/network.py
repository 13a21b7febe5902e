"""A neuralhydrology model in one basin, as a module from windows of inputs to flow."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

ARCHITECTURES = ("cudalstm", "ealstm", "gru")


class NetworkInBasin(nn.Module):
    """Maps (batch, days, inputs) to the last day's flow in mm/day. `statics` are the basin's scaled attributes."""

    def __init__(
        self,
        model: Any,
        names: Sequence[str],
        statics: Mapping[str, Tensor],
        target: tuple[int, float, float],
    ) -> None:
        """`target` is flow's place among the outputs, its centre and its scale."""
        super().__init__()
        self.names, self.statics, self.target = list(names), dict(statics), target
        self.entity_aware = model.cfg.model.lower() == "ealstm"
        self.embedding = model.embedding_net
        if self.entity_aware:
            self.memory = _as_lstm(model, self._data(torch.zeros(1, 1, len(names))))
        else:
            self.memory = model.gru if model.cfg.model.lower() == "gru" else model.lstm
        self.head = model.head
        self.hidden_layers = ("memory:cell" if isinstance(self.memory, nn.LSTM) else "memory",)

    def _data(self, windows: Tensor) -> dict[str, Any]:
        statics = {
            key: values.to(windows.device).expand(len(windows), -1) for key, values in self.statics.items()
        }
        return {"x_d": dict(zip(self.names, windows.split(1, -1), strict=True)), **statics}

    def forward(self, windows: Tensor) -> Tensor:
        embedded = self.embedding(self._data(windows), concatenate_output=not self.entity_aware)
        hidden = self.memory(embedded[0] if self.entity_aware else embedded)[0]
        place, centre, scale = self.target
        return self.head(hidden[-1])["y_hat"][:, place] * scale + centre


@torch.no_grad()
def _as_lstm(model: Any, data: dict[str, Any]) -> nn.LSTM:
    """In one basin an EA-LSTM is an LSTM whose input gate is constant. As one, its cells can be recorded and held."""
    gates = model.dynamic_gates
    admit = model.input_gate(model.embedding_net(data, concatenate_output=False)[1])[0]

    def reordered(values: Tensor, input_gate: Tensor | None = None) -> Tensor:
        forget, output, candidate = values.chunk(3)
        return torch.cat(
            [torch.zeros_like(forget) if input_gate is None else input_gate, forget, candidate, output]
        )

    lstm = nn.LSTM(len(gates.weight_ih), len(admit))
    weights = {"weight_ih_l0": reordered(gates.weight_ih.T), "weight_hh_l0": reordered(gates.weight_hh.T)}
    lstm.load_state_dict(
        weights | {"bias_ih_l0": reordered(gates.bias, admit), "bias_hh_l0": torch.zeros(4 * len(admit))}
    )
    return lstm
