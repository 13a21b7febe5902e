"""Users' own water-balance models, and mistakes in choosing one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hydroke_torch as hk
from hydroke_torch.models.registry import MODELS

GR4J, HBV = MODELS["gr4j"], MODELS["hbv"]
LIGHT = {"restarts": 1, "generations": 15, "refine": False}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "sacramento"}, "awbm, gr4j, hbv"),
        ({"model": "awbm,hbv"}, "one model at a time"),
        ({"model": "gr4j", "fixed": {"bfi": 0.3}}, "bfi.*x1"),
        ({"model": "hbv", "fixed": {"k1": 0.05, "k2": 0.1}}, "k1 must be at least k2"),
        ({"model": replace(HBV, title="Mine")}, "built-in"),
        (
            {"model": replace(HBV, name="mine", stores=HBV.stores + ("slow",), series=HBV.series[:2])},
            "must return",
        ),
    ],
)
def test_mistakes_with_models_are_named(fulda, options, message):
    with pytest.raises(hk.HydrokeError, match=message):
        hk.calibrate(fulda, **LIGHT | options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parameters": {"melt_factor": hk.Parameter("mine", 1, (0, 2))}}, "not named"),
        ({"parameters": {"k": (0, 1)}}, "hk.Parameter"),
        ({"parameters": {"k": hk.Parameter("mine", 1, (0, 2), at_most="later")}}, "later"),
        ({"extensions": ("snow",)}, "snow store"),
    ],
)
def test_a_wrong_declaration_is_named(change, message):
    with pytest.raises(hk.HydrokeError, match=message):
        replace(HBV, name="mine", **change)


def test_two_models_cannot_share_a_title(fulda):
    mine = replace(GR4J, name="mine")
    with pytest.raises(hk.HydrokeError, match="title of its own"):
        hk.run_study(fulda, model=["gr4j", mine])


def test_a_model_that_keeps_memory_outside_its_stores_is_refused(fulda):
    def forgetful(parameters, water, et, stores):
        return HBV.run(parameters, water, et, np.zeros(len(stores)))

    with pytest.raises(hk.HydrokeError, match="not in its stores"):
        hk.calibrate(fulda, model=replace(HBV, name="mine", run=forgetful), **LIGHT)


def test_a_run_of_a_users_model_opens_without_it(fulda, tmp_path):
    mine = replace(GR4J, name="mine", title="<b>Mine")
    fit = hk.calibrate(fulda, model=mine, **LIGHT)
    folder = fit.save(tmp_path / "run")
    assert "<b>" not in (folder / "report.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(hk.load_study(folder).metrics, fit.metrics)
    with pytest.raises(hk.HydrokeError, match="models="):
        hk.load_study(folder).predict(fulda)
    with pytest.raises(hk.HydrokeError, match="other parameters"):
        hk.load_study(folder, models=[replace(HBV, name="mine")])
    np.testing.assert_allclose(
        hk.load_study(folder, models=[mine]).predict(fulda)["mine"], fit.series["mine"]
    )
