"""Studies with several water-balance models."""

import pandas as pd
import pytest
from conftest import QUICK, assert_same

import hydroke_torch as hk

LIGHT = {"restarts": 1, "generations": 15, "refine": False}


@pytest.fixture(scope="module")
def three_opinions(fulda):
    return hk.run_study(fulda, model="awbm,GR4J, hbv", **QUICK)


def test_second_opinions_are_the_verdicts_that_each_model_gives_first(fulda, quick_study, three_opinions):
    figures = ["component", "verdict", "yardstick_effect", "r2"]
    pd.testing.assert_frame_equal(three_opinions.verdicts[figures], quick_study.verdicts[figures])
    alone = hk.run_study(fulda, calibration=three_opinions.calibrations[2], **QUICK)
    second = three_opinions.opinions.query("yardstick == 'HBV'").reset_index()
    pd.testing.assert_frame_equal(second[figures], alone.verdicts[figures])
    assert list(alone.metrics["model"].unique()) == ["hbv", "network", "persistence", "linear"]


def test_several_calibrations_are_saved_apart(three_opinions, tmp_path):
    folder = three_opinions.save(tmp_path / "run")
    assert_same(hk.load_study(folder), three_opinions)
    assert "Second opinions" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_fixed_value_goes_to_the_model_that_has_it(fulda):
    study = hk.run_study(
        fulda, model="gr4j,hbv", fixed={"x2": 0, "beta": 3}, **QUICK | LIGHT | {"seeds": 1, "controls": 0}
    )
    assert (study.parameters["x2"], study.calibrations[1].parameters["beta"]) == (0, 3)
