"""Controls: untrained networks, which show what any network of this shape holds by chance."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from hydroke_torch.hooks.fast_recording import sequence_for_stepping, strided_units, units_in_step
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder, Units
from hydroke_torch.networks.calling import copy_of
from hydroke_torch.networks.network_inputs import NetworkInputs
from hydroke_torch.networks.shapes import agree, day_axis
from hydroke_torch.numerics import selected
from hydroke_torch.probes.probe_set import ProbeSet
from hydroke_torch.progress import Progress
from hydroke_torch.runtime import seeded, spawn_seeds
from hydroke_torch.training.layerwise_jacobian import plain_stack_weights

FIRST_CONTROLS = 25
BATCH_NUMBERS = {"cpu": 1_000_000, "cuda": 50_000_000}
"""Controls are probed in batches of about this many activations: within the cache on a CPU."""

Moments = dict[int, tuple[Tensor, Tensor]]
"""The mean and spread of each call of a layer, in the order of the calls."""


def probe_controls(
    probe_sets: Sequence[ProbeSet],
    recorded: RecordedNetworks,
    train: pd.Index,
    most: int,
    unsettled: Callable[[], set[int]],
    seed: int,
    progress: Progress,
) -> int:
    """Add controls to the `probe_sets`, and double them for the networks that `unsettled` names, up to the `most`.

    Fresh controls serve all the networks, and matched ones are made for each. Returns the most that any got of a kind.
    """
    recorder, networks = recorded.recorder, recorded.networks
    if recorder is None or not probe_sets:
        return 0
    drawn, wanted = [0] * len(networks), set(range(len(networks)))
    for round_number in count(1):
        served = sorted(number for number in wanted if drawn[number] < most)
        if not served:
            break
        so_far = max(drawn[number] for number in served)
        more = min(so_far or FIRST_CONTROLS, most - so_far)
        # Seeds of their own, so that no control starts from the weights that a trained network did.
        own_seed = np.random.SeedSequence([seed, round_number]).generate_state(1).item()
        fresh, *matched = np.reshape(spawn_seeds(own_seed, (len(networks) + 1) * more), (-1, more)).tolist()
        jobs = [("fresh", served, fresh_controls(networks[0], recorder, fresh))]
        jobs += [("matched", [n], matched_controls(networks[n], recorder, train, matched[n])) for n in served]

        stage = "Probing untrained controls"
        if round_number > 1:
            stage += ", more for a close call"
        done = 0
        for kind, numbers, controls in jobs:
            for batch in _batches(controls, recorded.recordings[0].layers):
                for probe_set in probe_sets:
                    probe_set.add_controls(kind, batch, numbers)
                done += len(batch)
                progress(stage, done, len(jobs) * more)
        for number in served:
            drawn[number] += more
        wanted = unsettled()
    return max(drawn)


def _batches(controls: Iterator[Units], like: Units) -> Iterator[list[Units]]:
    numbers = sum(table.numel() + 50 * table.shape[1] ** 2 for table in like.values())
    size = max(1, BATCH_NUMBERS.get(next(iter(like.values())).device.type, 0) // numbers)
    while batch := list(islice(controls, size)):
        yield batch


def _redirect(network: nn.Module) -> None:
    """Point each unit's incoming weights in a random direction, keeping their length."""
    for weight in network.parameters():
        if weight.ndim > 1:
            rows = weight.flatten(1)
            noise = torch.randn_like(rows)
            weight.copy_(
                (noise * (vector_norm(rows, dim=1) / vector_norm(noise, dim=1))[:, None]).view_as(weight)
            )


def _reinitialise(network: nn.Module) -> None:
    for weight in network.parameters():  # for those that no layer below knows how to reset
        weight.copy_(torch.randn_like(weight) * weight.square().mean().sqrt())
    for layer in reversed(list(network.modules())):  # a parent's own scheme comes last, and wins
        reset = getattr(layer, "reset_parameters", None) or getattr(layer, "_reset_parameters", None)
        if reset:
            reset()


def _drafts(
    network: nn.Module, draw: Callable[[nn.Module], None], seeds: list[int]
) -> Iterator[dict[str, Tensor]]:
    """Untrained weights for each seed. They are drawn on the CPU, so that every device has the same controls."""
    draft = copy_of(network).cpu()
    state = draft.state_dict()
    trained = {name: value.clone() for name, value in state.items()}
    for seed in seeds:
        _load(state, trained)
        with seeded(seed):
            draw(draft)
        yield {name: value.clone() for name, value in state.items()}


def _load(state: dict[str, Tensor], values: dict[str, Tensor]) -> None:
    for name, value in state.items():
        value.copy_(values[name], non_blocking=True)


def fresh_controls(network: nn.Module, recorder: Recorder, seeds: list[int]) -> Iterator[Units]:
    """The units of networks initialised as their layers do it themselves."""
    drafts, control = _drafts(network, _reinitialise, seeds), copy_of(network)
    if (sequence := sequence_for_stepping(network, recorder)) is not None:
        yield from units_in_step(list(drafts), sequence, recorder.layers)
        return
    if stack := _PlainStack.of(network, recorder):
        yield from map(stack.units, drafts)
        return
    for draft in drafts:
        _load(control.state_dict(), draft)
        yield strided_units(recorder, control)


def matched_controls(
    network: nn.Module, recorder: Recorder, train: pd.Index, seeds: list[int]
) -> Iterator[Units]:
    """The units of networks with random directions, but the trained units' mean and spread.

    Linear and convolutional layers are rescaled over the days `train`, or over one batch of their windows.
    Recurrent layers keep their biases and the lengths of their weights, and so the trained gates' time scales.
    """
    drafts, control = _drafts(network, _redirect, seeds), copy_of(network)
    if (sequence := sequence_for_stepping(network, recorder)) is not None:  # no layer before it is rescaled
        yield from units_in_step(list(drafts), sequence, recorder.layers)
        return
    sample = recorder.sample(train)
    rows = torch.tensor(np.flatnonzero(sample.dates.isin(train)))
    trained = _Rescaling(control, rows)
    if stack := _PlainStack.of(network, recorder):
        stack.units(network.state_dict(), trained)
        yield from (stack.units(draft, _Rescaling(control, rows, trained.found)) for draft in drafts)
        return
    sample.units(control, trained)  # still the trained weights: this notes their means and spreads
    for draft in drafts:
        _load(control.state_dict(), draft)
        rescaling = _Rescaling(control, rows, trained.found)
        if recorder.inputs.is_batched:
            sample.units(control, rescaling)
        yield strided_units(recorder, control, rescaling)


class _Rescaling:
    """An intervention that gives each layer's units the mean and spread that are `wanted`.

    It notes their own, over the `rows` of its first run, in `found`. With nothing wanted, it does only that.
    """

    def __init__(self, network: nn.Module, rows: Tensor, wanted: Moments | None = None) -> None:
        self.layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv1d)]
        self.rows, self.wanted = rows, wanted
        self.found: Moments = {}

    @contextmanager
    def __call__(self, batch: NetworkInputs) -> Iterator[None]:
        hook = partial(self._rescale, len(batch.dates), count())
        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_hook(hook))
            yield

    def _rescale(
        self, days: int, calls: Iterator[int], layer: nn.Module, arguments: tuple, output: Tensor
    ) -> Tensor | None:
        units = output.ndim - (2 if isinstance(layer, nn.Conv1d) else 1)
        axis = day_axis(output, days, skip=units)
        if axis is None:
            return None
        return self.rescaled(next(calls), output, axis, units)

    def rescaled(self, call: int, output: Tensor, axis: int, units: int) -> Tensor:
        """The `output` of a layer, which has its days along `axis` and its units along `units`."""
        if call not in self.found:
            others = [other for other in range(output.ndim) if other != units]
            sample = selected(output, axis, self.rows)
            mean = sample.mean(others, keepdim=True)
            self.found[call] = mean, sample.sub_(mean).square_().mean(others, keepdim=True).sqrt()
        if self.wanted is None:
            return output
        (mean, spread), (wanted_mean, wanted_spread) = self.found[call], self.wanted[call]
        return (output - mean).mul_(torch.where(spread > 0, wanted_spread / spread, 0)).add_(wanted_mean)


@dataclass(frozen=True, eq=False)
class _PlainStack:
    """A plain stack, up to its last recorded layer, to be run with other weights and without hooks.

    Each unit's days lie together, as in `inputs`. With so few units, torch is several times as fast that way round.
    """

    layers: list[tuple[str, nn.Module]]
    recorded: tuple[str, ...]
    inputs: Tensor

    @classmethod
    def of(cls, network: nn.Module, recorder: Recorder) -> "_PlainStack | None":
        """None for any other network, and where `forward` does more than give it the days' rows once."""
        layers = list(network.named_children())
        names = [name for name, _ in layers]
        if not (recorder.inputs.is_table and plain_stack_weights(network) and {*recorder.layers} <= {*names}):
            return None
        calls: list[Tensor] = []
        with layers[0][1].register_forward_pre_hook(lambda _, given: calls.append(given[0])):
            recorder.inputs.call(network)
        if len(calls) != 1 or calls[0].shape[:-1] != (len(recorder.dates),):
            return None
        inputs = calls[0]
        stack = cls(
            layers[: max(map(names.index, recorder.layers)) + 1], recorder.layers, inputs.T.contiguous()
        )
        other = copy_of(network)  # with other weights, on which `forward` might have made the rows depend
        for weight in other.parameters():
            weight.data.mul_(-0.5)
        own, plain = stack.units(other.state_dict()), recorder.units(other)
        is_same = all(agree(plain[name].nan_to_num(), own[name].nan_to_num()) for name in own)
        return stack if is_same else None

    def units(self, state: Mapping[str, Tensor], rescaling: _Rescaling | None = None) -> Units:
        values, found = self.inputs, {}
        for call, (name, layer) in enumerate(self.layers):
            if isinstance(layer, nn.Linear):
                matrix, bias = (state[f"{name}.{part}"].to(values) for part in ("weight", "bias"))
                values = torch.addmm(bias[:, None], matrix, values)
                values = rescaling.rescaled(call, values, 1, 0) if rescaling else values
            else:
                values = layer.forward(values.clone() if getattr(layer, "inplace", False) else values)
            found[name] = values.T
        return {name: found[name] for name in self.recorded}
