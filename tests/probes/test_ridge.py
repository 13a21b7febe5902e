import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hydroke_torch.probes.ridge import PENALTIES, WIDE, Ridge, forecast_basis

DAYS = pd.date_range("2001-01-01", "2010-12-31")


def ridge_r2(basis, units, y, cut):
    """The probe, written plainly."""

    def scaled(values):
        return (values - values[:cut].mean(0)) / values[:cut].std(0)

    x = np.column_stack([np.ones(len(y)), scaled(basis), scaled(units)])

    def errors(penalty, fitted, scored):
        weights = np.diag(np.sqrt(cut * np.r_[[1e-7] * (1 + basis.shape[1]), [penalty] * units.shape[1]]))
        solution = np.linalg.lstsq(
            np.vstack([x[fitted], weights]), np.r_[scaled(y)[fitted], np.zeros(len(weights))]
        )[0]
        return np.sum((x[scored] @ solution - scaled(y)[scored]) ** 2)

    train = np.arange(cut)
    penalty = min(PENALTIES, key=lambda p: sum(errors(p, np.delete(train, f), f) for f in np.split(train, 4)))
    return 1 - errors(penalty, train, slice(cut, None)) / (scaled(y)[cut:].var() * (len(y) - cut))


@given(st.integers(0, 999), st.sampled_from([3, WIDE]))
def test_probes_from_sums_equal_plain_ridge(seed, width):
    random = np.random.default_rng(seed)
    units, forecast = random.normal(size=(600, width)) + np.arange(width), random.lognormal(size=600)
    y = units @ random.normal(0, 0.3, width) + np.sqrt(forecast) + random.normal(size=600)
    scores = Ridge(pd.DataFrame(y, DAYS[:600]), 400, [forecast[::-1], forecast], torch.device("cpu")).score(
        torch.tensor(units.T[None]), [0, 1]
    )
    assert scores.r2.item() == pytest.approx(ridge_r2(units[:, :0], units, y, 400), abs=1e-6)
    assert scores.joint_r2[1].item() == pytest.approx(
        ridge_r2(forecast_basis(forecast, DAYS[:600], 400), units, y, 400), abs=1e-6
    )
    best = np.abs(np.corrcoef(y[:400], units[:400].T)[0, 1:]).argmax()
    assert scores.r.item() == pytest.approx(np.corrcoef(y[400:], units[400:, best])[0, 1])


def test_a_constant_unit_is_never_the_best():
    noise = np.random.default_rng(0).normal(size=(2, 600))
    units = torch.tensor(np.array([[1 - 1e-16 * (noise[0] > 0), noise[1]]]))
    assert (
        Ridge(pd.DataFrame(noise[0], DAYS[:600]), 400, [], torch.device("cpu")).score(units).unit.item() == 1
    )
