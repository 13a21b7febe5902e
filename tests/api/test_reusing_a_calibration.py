import numpy as np
import pandas as pd
import pytest
from conftest import assert_same, edited

import hydroke_torch as hk

LIGHT = {"restarts": 1, "generations": 15, "refine": False}


def test_a_reused_calibration_gives_the_same_study(fulda, quick_study, tmp_path):
    saved = hk.load_study(quick_study.calibration.save(tmp_path / "fit"))
    again = hk.run_study(fulda, calibration=saved, seeds=2, epochs=15, controls=19)
    pd.testing.assert_frame_equal(again.verdicts, quick_study.verdicts)


def test_a_calibration_is_reused_on_its_own_file_whatever_extra_columns_are_read(fulda, hydroke, tmp_path):
    table = fulda.table.rename(columns={"flow": "flow (mm/day)"})
    noise = np.random.default_rng(0).uniform(50, 250, (2, len(table)))
    table.assign(radiation=noise[0], wind=noise[1] / 50).to_csv("river.csv")
    river = ("river.csv", "--latitude", "50")
    quick = ("--seeds", "1", "--epochs", "2", "--controls", "0", "--no-laws", "--no-report")
    assert hydroke("calibrate", *river, "--restarts", "1", "--generations", "10", "--out", "fit")[0] == 0
    for earlier, extra in (("fit", "radiation"), ("radiation", "wind")):
        options = ("--calibration", earlier, "--extra-input", extra, "--out", extra)
        code, _, errors = hydroke("study", *river, *quick, *options)
        assert code == 0, errors
        study = hk.load_study(tmp_path / extra)
        assert study.parameters == hk.load_study(tmp_path / "fit").parameters
        assert any(extra in name for name in study.inputs)
    plain = hk.read_basin("river.csv", latitude=50)
    assert (
        "wind"
        not in hk.run_study(plain, calibration=study, seeds=1, epochs=2, controls=0, laws=False).basin.table
    )
    assert_same(hk.check_stores(study, plain), study.stores)


def test_a_calibration_is_not_reused_where_it_does_not_belong(fulda, quick_study):
    with pytest.raises(hk.HydrokeError, match="another record"):
        hk.run_study(
            edited(fulda, "flow", slice("1981", "1981"), lambda flow: 1.1 * flow), calibration=quick_study
        )
    for option in ({"test": "1986:1988"}, {"model": "hbv"}, {"paper": True}):
        with pytest.raises(hk.HydrokeError, match=f"made with {next(iter(option))}="):
            hk.run_study(fulda, calibration=quick_study, **option)
    with pytest.raises(hk.HydrokeError, match="no training and test period"):
        hk.run_study(fulda, calibration=hk.calibrate(fulda, whole_record=True, **LIGHT))
