"""The training loop: the choice of optimizer, validation stopping, history and a stop reason."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.basin.date_checks import on_plain_dates
from hydroke_torch.errors import HydrokeError, require_choice, require_within
from hydroke_torch.networks.calling import as_tensor, call_network
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.shapes import days_returned, explaining_shape, first_tensor
from hydroke_torch.runtime import Device, resolve_device
from hydroke_torch.training.adam import Adam, Minibatches
from hydroke_torch.training.checkpoint import Checkpoint, Weights
from hydroke_torch.training.jacobian import trainable
from hydroke_torch.training.layerwise_jacobian import plain_stack_weights
from hydroke_torch.training.levenberg_marquardt import STALLED
from hydroke_torch.training.lm_epochs import SingleLM, StackedLM
from hydroke_torch.training.validation import loss_in_one_run, loss_on_windows

OPTIMIZERS = ("auto", "lm", "adam")
AUTO_LM_WEIGHTS = 600
LEARNING_RATE = 0.01
EPOCH_LIMIT = "epoch limit"
PLATEAU_EPOCHS, PLATEAU_CHANGE = 10, 1e-4
EPOCHS_BETWEEN_READS = 10
"""How long several networks train before their figures are fetched from the device."""


@dataclass(frozen=True, eq=False)
class Training:
    """How one network's training went. `history` has a row for each epoch, and the network keeps the weights of `best_epoch`."""

    optimizer: str
    history: pd.DataFrame
    stop_reason: str
    best_epoch: int

    @classmethod
    def of_one_cycle(cls, losses: Sequence[float]) -> "Training":
        """Adam with a set number of epochs, which ends on its last weights."""
        history = pd.DataFrame({"epoch": np.arange(1, len(losses) + 1), "loss": losses})
        return cls("adam", history, "finished its cycle", len(losses))


@dataclass
class _TrainingState:
    """One network's training so far. `reason` is set once it has stopped for good. Checkpoints hold these fields by name."""

    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_state: list[Tensor] = field(default_factory=list)
    reason: str = ""

    def note(self, row: dict[str, float], state: list[Tensor], patience: int) -> None:
        """Add an epoch's figures, keep its `state` if it is the best, and decide whether to stop."""
        if not math.isfinite(row["loss"]):
            raise HydrokeError("The training error is not finite. Scale the inputs, or lower learning_rate.")
        stalled = row.pop("stalled", False)
        self.history.append({"epoch": len(self.history) + 1, **row})
        best = self.history[self.best_epoch - 1].get("validation_loss") if self.best_epoch else None
        if best is None or row["validation_loss"] < best:
            self.best_epoch, self.best_state = len(self.history), state
        if stalled:
            self.reason = STALLED
        elif len(self.history) - self.best_epoch >= patience:
            self.reason = "validation error stopped falling"
        elif "damping" in row and len(self.history) > PLATEAU_EPOCHS:  # only LM converges
            change = self.history[-1 - PLATEAU_EPOCHS]["loss"] - row["loss"]
            if abs(change) <= PLATEAU_CHANGE * row["loss"]:
                self.reason = "converged"


def choose_optimizer(network: nn.Module, optimizer: str = "auto") -> str:
    """The optimizer that "auto" stands for: LM for small feed-forward networks, where it is faster and fits better, else Adam."""
    require_choice("optimizer", optimizer, OPTIMIZERS)
    if optimizer != "auto":
        return optimizer
    needs_batches = (nn.RNNBase, nn.MultiheadAttention, nn.Dropout, nn.modules.batchnorm._BatchNorm)
    small = sum(weight.numel() for weight in trainable(network).values()) <= AUTO_LM_WEIGHTS
    feed_forward = not any(isinstance(layer, needs_batches) for layer in network.modules())
    return "lm" if small and feed_forward else "adam"


def train(network: nn.Module, inputs: Any, targets: Any, *, seed: int = 0, **options: Any) -> Training:
    """Train a network in place on the squared error.

    Args:
        network: Any torch module.
        inputs: A dated table, or a tensor with a row for each target. Scale it yourself.
        targets: A dated series, which is joined by date, or a tensor.
        seed: For Adam's batches and for dropout.
        **options: Those of `train_together`.

    Returns:
        The `history` of each epoch, the `stop_reason`, the `best_epoch` and the `optimizer` that was used.

    Example:
        >>> hk.train(hk.MLP(6, 4, 1), inputs, flow, epochs=50).stop_reason
    """
    return train_together([network], inputs, targets, seeds=[seed], **options)[0]


def train_together(
    networks: Sequence[nn.Module],
    inputs: Any,
    targets: Any,
    *,
    seeds: Sequence[int],
    optimizer: str = "auto",
    epochs: int = 200,
    validation: float = 0.15,
    patience: int | None = None,
    bayesian: bool = True,
    window: int | None = None,
    batch_size: int | None = None,
    learning_rate: float = LEARNING_RATE,
    checkpoint: str | Path | None = None,
    device: Device | None = None,
) -> list[Training]:
    """Train several networks in place, each as it would be alone: side by side where they allow it.

    Args:
        networks: Torch modules.
        inputs: A dated table, or a tensor with a row for each target.
        targets: A dated series, which is joined by date, or a tensor.
        seeds: One for each network.
        optimizer: "lm", "adam", or "auto" for LM on feed-forward networks of up to 600 weights.
        epochs: The most that are run.
        validation: The share of the last targets that is held out, unshuffled since neighbouring days are alike.
        patience: Stop after this many epochs with no better error there. By default 6 for LM, and 20 for Adam.
        bayesian: Regularise LM.
        window: For a network that takes (batch, days, inputs): the days in each random window. It returns a flow for
            each of them, or for the last. Our LSTM and GRU have 540 by default.
        batch_size: For Adam. By default 256 rows, or 16 windows, or 64 if each gives its last day alone.
        learning_rate: For Adam, at the start.
        checkpoint: A file in which training is saved as it goes, and from which it resumes.
        device: Move the networks to "cpu" or "cuda" first.

    Returns:
        For each network, what `train` returns.

    Example:
        >>> networks = [hk.MLP(6, 4, 1, seed=seed) for seed in range(10)]
        >>> hk.train_together(networks, inputs, flow, seeds=range(10))
    """
    require_within("epochs", epochs, 1, 10**6)
    require_within("validation", validation, 0, 0.9)
    if len(seeds) != len(networks) or not networks:
        raise HydrokeError(
            f"Give one seed for each network: there are {len(networks)} networks and {len(seeds)} seeds."
        )
    if len(networks) > 1 and not _can_stack(networks):
        same: dict[str, Any] = {"optimizer": optimizer, "bayesian": bayesian, "device": device}
        same |= {"epochs": epochs, "validation": validation, "patience": patience}
        same |= {"window": window, "batch_size": batch_size, "learning_rate": learning_rate}
        paths = [f"{checkpoint}.{number}" if checkpoint else None for number in range(len(networks))]
        return [
            train(network, inputs, targets, seed=seed, checkpoint=path, **same)
            for network, seed, path in zip(networks, seeds, paths, strict=True)
        ]
    if device:
        for network in networks:
            network.to(resolve_device(device))

    # Settle the options that were left open.
    takes_any_length = not window
    window = window or getattr(networks[0], "window_days", None)
    optimizer = choose_optimizer(networks[0], "adam" if window and optimizer == "auto" else optimizer)
    if window and optimizer == "lm":
        raise HydrokeError("Levenberg-Marquardt does not train on windows of days. Use Adam.")
    patience = patience or (6 if optimizer == "lm" else 20)

    # Hold out the rows from `cut` on.
    x, y, follows = _paired(networks[0], inputs, targets, bool(window))
    batches = _minibatches(networks[0], x, y, window, batch_size)
    known = y.reshape(len(y), -1).isfinite().all(1).cpu().numpy()
    rows = np.flatnonzero(known)
    cut = rows[-math.ceil(validation * len(rows))] if validation else len(x)
    validate = None
    if validation and takes_any_length:
        validate = partial(loss_in_one_run, networks, x, y, cut, bool(window))
    elif validation:
        validate = partial(loss_on_windows, networks, x, y, batches, batches.covering(cut, known, follows))

    trainer: Adam | SingleLM | StackedLM
    if optimizer == "adam":
        choices = batches.starts(known[:cut], follows[:cut]) if window else np.arange(cut)
        _check_batches_apart(networks[0], x[choices[0] :][:window].expand(2, -1, -1) if window else x[:2])
        trainer = Adam(networks, x, y, batches, choices, learning_rate, seeds)
    elif len(networks) == 1:
        trainer = SingleLM(networks[0], x[:cut], y[:cut], bayesian)
    else:
        trainer = StackedLM(networks, x[:cut], y[:cut], bayesian)

    # Saved checkpoints are recognised by this very text.
    problem = (
        f"({networks[0]!r}, {list(seeds)}, {optimizer!r}, {validation!r}, {patience!r}, {bayesian!r}, "
        f"Batches(size={batches.size!r}, window={batches.window!r}), {learning_rate!r})"
    )
    saved = None
    if checkpoint:
        with torch.no_grad():
            trial = call_network(networks[0], None, x[None, :window] if window else x[:16])
        saved = Checkpoint(
            checkpoint, problem, (x, y), _weights(networks), first_tensor(trial, "The network")
        )
    return [
        Training(optimizer, pd.DataFrame(run.history), run.reason or EPOCH_LIMIT, run.best_epoch)
        for run in _run_epochs(networks, trainer, validate, epochs, patience, saved)
    ]


@torch.no_grad()
def _minibatches(
    network: nn.Module, x: Tensor, y: Tensor, window: int | None, size: int | None
) -> Minibatches:
    """Batches that suit the network, which is tried on a small one."""
    if not window:
        try:
            call_network(network, None, x[:2])
        except Exception as error:  # a network can refuse a shape in any way
            raise HydrokeError(
                f"The network fails on rows of shape {tuple(x[:2].shape)}: {error!r}. If it takes "
                "(batch, days, inputs), give `window`."
            ) from error
        return Minibatches(size or 256)
    require_within("window", window, 1, max(len(x), getattr(network, "window_days", 0)))
    windows = x[:1].expand(3, window, *x.shape[1:])
    with explaining_shape(windows):
        days = days_returned(call_network(network, None, windows), windows, y[0].numel())
    return Minibatches(size or (16 if days > 1 else 64), window, days)


def _run_epochs(
    networks: Sequence[nn.Module],
    trainer: Adam | SingleLM | StackedLM,
    validate: Callable[[], Tensor] | None,
    epochs: int,
    patience: int,
    saved: Checkpoint | None,
) -> list[_TrainingState]:
    """Train from the start or from the checkpoint until all have stopped, and leave each network with its best weights."""
    runs, done = [_TrainingState() for _ in networks], 0
    if saved and (resumed := saved.load()):
        runs, done = [_TrainingState(**run) for run in resumed["courses"]], resumed["epochs"]
        if done > epochs:
            raise HydrokeError(
                f"{saved.path} is at epoch {done}, past the {epochs} asked for. Choose another path."
            )
        trainer.load_state_dict(resumed["trainer"])
        _restore(networks, resumed["states"])

    def finished() -> bool:
        return done >= epochs or all(run.reason for run in runs)

    stride = EPOCHS_BETWEEN_READS if len(networks) > 1 else 1
    while not finished():
        unread = []
        for number in range(done, min(done + stride, epochs)):
            figures = trainer.epoch(number)
            if validate:
                figures["validation_loss"] = validate()
            unread.append((figures, [[value.clone() for value in own] for own in _weights(networks)]))
        for figures, snapshots in unread:
            columns = {name: values.tolist() for name, values in figures.items()}
            for n, run in enumerate(runs):
                if not run.reason:
                    run.note({name: values[n] for name, values in columns.items()}, snapshots[n], patience)
        done += len(unread)
        if saved and (saved.due or finished()):
            state = {"epochs": done, "courses": [vars(run) for run in runs], "states": _weights(networks)}
            saved.save(state | {"trainer": trainer.state_dict()}, [run.best_state for run in runs])
    _restore(networks, [run.best_state for run in runs])
    return runs


def _weights(networks: Sequence[nn.Module]) -> Weights:
    """Each network's own tensors. Ask afresh each time, since on a GPU a recurrent layer may move them."""
    return [list(network.state_dict().values()) for network in networks]


def _restore(networks: Sequence[nn.Module], saved: Weights) -> None:
    for own, values in zip(_weights(networks), saved, strict=True):
        for value, kept in zip(own, values, strict=True):
            value.copy_(kept)


def _can_stack(networks: Sequence[nn.Module]) -> bool:
    """Whether they can train side by side. Each then runs as the first does, so only plain ones of one design can."""
    designs = {(repr(one), *(weight.dtype for weight in trainable(one).values())) for one in networks}
    plain = all(type(one) is LSTM or plain_stack_weights(one) for one in networks)
    return len(designs) == 1 and plain


@torch.no_grad()
def _check_batches_apart(network: nn.Module, pair: Tensor) -> None:
    """Refuse a memory that runs across a shuffled batch, which would train without an error and learn nothing."""
    if not any(isinstance(layer, nn.RNNBase | nn.MultiheadAttention) for layer in network.modules()):
        return
    batches = pair, torch.stack([pair[0] + 1, pair[1]])
    plain, moved = (first_tensor(call_network(network, None, batch), "The network") for batch in batches)
    if len(plain) == 2 and not torch.allclose(plain[1], moved[1], rtol=1e-4, atol=1e-6):
        raise HydrokeError(
            "This network's memory runs across the batch, not along the days. Give `window` for a table "
            "of days, and let the network take (batch, days, inputs), as with batch_first=True."
        )


def _paired(
    network: nn.Module, inputs: Any, targets: Any, windowed: bool
) -> tuple[Tensor, Tensor, np.ndarray]:
    """Inputs, targets, and for each row whether it is the day after the one before. Windows keep NaN targets."""
    follows = np.ones(len(inputs), bool)
    inputs, targets = on_plain_dates(inputs), on_plain_dates(targets)
    if isinstance(inputs, pd.DataFrame) and isinstance(targets, pd.Series | pd.DataFrame):
        days = inputs.dropna().index.sort_values()
        days = days if windowed else days[days.isin(targets.dropna().index)]
        inputs, targets = inputs.loc[days], targets.reindex(days)
        dated = isinstance(days, pd.DatetimeIndex)
        follows = np.asarray(days.diff().days == 1) if dated else follows[: len(days)]
    x, y = as_tensor(inputs, network), as_tensor(targets, network)
    if len(x) != len(y) or y.isfinite().sum() < 2:
        raise HydrokeError(
            f"Training needs two or more rows with a target. There are {len(x)} rows and {len(y)} targets."
        )
    if not (x.isfinite().all() and (windowed or y.isfinite().all())):
        raise HydrokeError("The inputs or the targets hold NaN or infinity.")
    return x, y, follows
