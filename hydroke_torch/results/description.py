"""What a user's network is, in plain values, so that a saved result can say so without its code."""

from dataclasses import dataclass

from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.hooks.recurrent import CELL
from hydroke_torch.models.awbm.module import AWBM
from hydroke_torch.stores.experiments import COLD_RUN_DAYS, WARM_RUN_DAYS


@dataclass(frozen=True)
class NetworkDescription:
    """A user's network.

    Attributes:
        design: Its class and its size, in words.
        inputs: Its columns, if it takes a table.
        window: The days that it sees for each day's flow, if not the whole record.
        layers: Those whose units were judged. It is empty if there are none to record.
        is_layer_chosen: The user named no layer, and the last hidden one was taken.
        takes_past_flow: One of its inputs is known to be past flow.
        holds_awbm: It runs an AWBM.
    """

    design: str
    inputs: tuple[str, ...]
    window: int | None
    layers: tuple[str, ...]
    is_layer_chosen: bool
    takes_past_flow: bool
    holds_awbm: bool

    @classmethod
    def of(cls, recorded: RecordedNetworks, takes_past_flow: bool) -> "NetworkDescription":
        network, recorder = recorded.networks[0], recorded.recorder
        assert recorder is not None
        weights = sum(weight.numel() for weight in network.parameters())
        return cls(
            design=f"{type(network).__name__} with {weights:,} weights",
            inputs=() if recorded.inputs is None else tuple(map(str, recorded.inputs)),
            window=recorder.inputs.steps if recorder.inputs.is_batched else None,
            layers=recorder.layers,
            is_layer_chosen=recorder.is_layer_chosen,
            takes_past_flow=takes_past_flow,
            holds_awbm=_runs_awbm(network, recorder),
        )

    @property
    def units_note(self) -> str:
        """Which units were judged."""
        if not self.layers:
            lack = "The network has no units to record" if self.is_layer_chosen else "No units were recorded"
            return f"{lack}, so only what it does with the weather was tested."
        named = " and ".join(
            f"{'the cells' if name.endswith(CELL) else 'those'} of layer “{name.removesuffix(CELL)}”"
            for name in self.layers
        )
        why = ", the last hidden layer that can be recorded" if self.is_layer_chosen else ""
        return f"The units are {named}{why}."

    @property
    def cautions(self) -> tuple[str, ...]:
        """What its design makes of the store experiments."""
        cautions = []
        if self.holds_awbm:
            cautions.append(
                "The network runs an AWBM, and so was given its stores. “Learned” says only that it acts on them."
            )
        if self.window and self.window < COLD_RUN_DAYS and not self.takes_past_flow:
            cautions.append(
                f"The network sees only {self.window} days, and so cannot show water that waits for longer. The slow "
                f"store's experiment runs for {WARM_RUN_DAYS} days, and that of snow for {COLD_RUN_DAYS}."
            )
        return tuple(cautions)


def _runs_awbm(network: nn.Module, recorder: Recorder) -> bool:
    """An AWBM whose parameters a network supplies is made afresh in each call, and is none of its layers."""
    kinds: set[type] = set()
    with register_module_forward_pre_hook(lambda layer, _: kinds.add(type(layer))):
        recorder.sample(recorder.dates).inputs.call(network)
    return any(issubclass(kind, AWBM) for kind in kinds)
