import numpy as np
import pandas as pd
import pytest
import torch

import hydroke_torch as hk

DAYS = pd.date_range("2001-01-01", periods=120)
INPUTS = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), DAYS)
X = torch.tensor(INPUTS.to_numpy().copy())


def test_validation_stopping_keeps_the_best_epoch():
    target = INPUTS[0] + np.random.default_rng(1).normal(size=120)
    network = hk.MLP(3, 12, 1)
    run = hk.train(network, INPUTS, target[::-1], validation=0.25, patience=4, bayesian=False)
    error = ((network(X[90:])[:, 0].detach().numpy() - target[90:]) ** 2).mean()
    assert "validation" in run.stop_reason and len(run.history) == run.best_epoch + 4
    assert error == pytest.approx(run.history["validation_loss"].min())
