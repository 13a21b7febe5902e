import copy
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import QUICK, ROOT
from torch import nn

import hydroke_torch as hk
from hydroke_torch.probes.ridge import Ridge
from hydroke_torch.training.adam import Adam, Minibatches
from hydroke_torch.training.lm_epochs import StackedLM
from hydroke_torch.training.seeds import place_for_judging

INPUTS = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), pd.date_range("2001", periods=200))
# Rounded, since a stored checkpoint belongs to these very bits.
TARGET = (np.sin(INPUTS[0]) + 0.3 * INPUTS[1].shift(1, fill_value=0) + 0.1 * INPUTS[2] ** 2).round(6)
RECIPES = {
    "lm": (lambda seed: hk.MLP(3, 4, 1, seed=seed), {}),
    "plain lm": (lambda seed: hk.MLP(3, 3, 2, 1, seed=seed), {"bayesian": False, "validation": 0}),
    "adam": (lambda seed: hk.MLP(3, 4, 1, seed=seed), {"optimizer": "adam", "batch_size": 32}),
    "lstm": (lambda seed: hk.LSTM(3, 4, seed=seed).double(), {"window": 12}),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_networks_trained_together_end_as_they_would_alone(recipe, device):
    build, options = RECIPES[recipe]
    together, alone = ([build(seed) for seed in range(3)] for _ in range(2))
    runs = hk.train_together(together, INPUTS, TARGET, seeds=range(3), epochs=12, device=device, **options)
    for seed, network in enumerate(alone):
        run = hk.train(network, INPUTS, TARGET, seed=seed, epochs=12, **options)
        pd.testing.assert_frame_equal(runs[seed].history, run.history, rtol=1e-4)
        torch.testing.assert_close(
            together[seed].cpu().state_dict(), network.state_dict(), rtol=1e-4, atol=1e-5
        )
        assert run.history["loss"].iloc[-1] < 0.8 * run.history["loss"][0]


def test_the_batched_study_gives_the_same_numbers(fulda):
    options = QUICK | {"generations": 4, "seeds": 3}
    plain, batched = (hk.run_study(fulda, batched=flag, **options) for flag in (False, True))
    pd.testing.assert_frame_equal(batched.metrics[["nse", "r"]], plain.metrics[["nse", "r"]], atol=1e-6)


def test_inner_loops_never_read_from_the_device():
    """The meta device holds no values, so any read raises, as does a tensor left on the CPU."""
    x = torch.zeros(60, 3, dtype=torch.float64, device="meta")
    networks = [hk.MLP(3, 4, 1).to("meta") for _ in range(2)]
    assert StackedLM(networks, x, x[:, 0], bayesian=True).epoch(0)["loss"].is_meta
    assert Adam(networks, x, x[:, 0], Minibatches(30), np.arange(60), 0.01, [0, 1]).epoch(0)["loss"].is_meta
    assert hk.AWBM(c1=x[:5, 0], delay=1.5, melt_factor=2).to("meta")(*x.T).flow.is_meta
    assert (
        Ridge(INPUTS[:60], 40, [TARGET[:60].to_numpy()], x.device).score(x.T[None], [0]).joint_r2[0].is_meta
    )


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_resumed_run_equals_an_unbroken_one(recipe, tmp_path):
    build, options = RECIPES[recipe]
    unbroken, resumed, path = build(0), build(0), tmp_path / "training.pt"
    expected = hk.train(unbroken, INPUTS, TARGET, epochs=8, **options)
    hk.train(build(0), INPUTS, TARGET, epochs=3, checkpoint=path, **options)
    with pytest.raises(hk.HydrokeError, match="started from other weights"):
        hk.train(build(1), INPUTS, TARGET, epochs=8, checkpoint=path, **options)
    pd.testing.assert_frame_equal(
        hk.train(resumed, INPUTS, TARGET, epochs=8, checkpoint=path, **options).history, expected.history
    )
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    with pytest.raises(hk.HydrokeError, match="past the 2"):
        hk.train(build(0), INPUTS, TARGET, epochs=2, checkpoint=path, **options)
    with pytest.raises(hk.HydrokeError, match="not a checkpoint of this"):
        hk.train(build(0), INPUTS, 2 * TARGET, checkpoint=path, **options)


def test_another_file_is_never_taken_for_a_checkpoint(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(hk.HydrokeError, match="not a checkpoint"):
        hk.train(hk.MLP(3, 2, 1), INPUTS, TARGET, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


@pytest.mark.parametrize(("hidden", "optimizer"), [((32,), "lm"), ((256, 256), "adam")])
def test_the_optimizer_follows_the_size(hidden, optimizer):
    assert hk.train(hk.MLP(3, *hidden, 1), INPUTS, TARGET, epochs=1).optimizer == optimizer


def test_windows_cross_no_break_and_have_a_target():
    follows, known = np.arange(20) != 8, np.arange(20) < 13
    assert Minibatches(1, 6, 6).starts(known, follows).tolist() == [0, 1, 2, 8, 9, 10]


def test_a_trained_network_goes_on_from_its_checkpoint_and_so_does_one_of_0_1_0(tmp_path):
    network, path = hk.MLP(3, 4, 1), tmp_path / "training.pt"
    first = hk.train(network, INPUTS, TARGET, epochs=2, checkpoint=path).history
    pd.testing.assert_frame_equal(
        hk.train(network, INPUTS, TARGET, epochs=4, checkpoint=path).history[:2], first
    )
    shutil.copy(ROOT / "tests/data/checkpoint_0.1.0.pt", path)
    with pytest.raises(hk.HydrokeError, match="at epoch 3"):
        hk.train(hk.MLP(3, 4, 1), INPUTS, TARGET, epochs=2, checkpoint=path)
    assert len(hk.train(hk.MLP(3, 4, 1), INPUTS, TARGET, epochs=4, checkpoint=path).history) == 4


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.head = nn.GRU(3, 4, batch_first=True), nn.Linear(4, 1)

    def forward(self, days):
        return self.head(self.memory(days)[0])


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (lambda n: hk.MLP(3, 4, 1, activation=("tanh", "logistic")[n]), {}),
        (lambda n: hk.MLP(3, 4 + n, 1), {"optimizer": "adam"}),
        (lambda n: nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.2), nn.Linear(4, 1)), {}),
        (lambda n: Recurrent(), {"window": 12}),
    ],
)
def test_networks_that_cannot_run_side_by_side_still_end_as_they_would_alone(build, options):
    together = [build(0), build(1)]
    alone = copy.deepcopy(together)
    hk.train_together(together, INPUTS, TARGET, seeds=[0, 1], epochs=3, **options)
    for seed, network in enumerate(alone):
        hk.train(network, INPUTS, TARGET, seed=seed, epochs=3, **options)
        torch.testing.assert_close(together[seed].state_dict(), network.state_dict())


def test_only_a_large_network_is_judged_on_the_device():
    small, large = (place_for_judging(hk.LSTM(3, cells), "meta").output.weight for cells in (64, 256))
    assert small.is_cpu and large.is_meta
