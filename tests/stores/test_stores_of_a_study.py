import numpy as np
import pytest
from conftest import QUICK, assert_same

import hydroke_torch as hk
from hydroke_torch.report import answer


@pytest.fixture(scope="module")
def study(fulda):
    """Its AWBM has no snow, and its LSTMs are trained well enough to be tested."""
    return hk.run_study(fulda, network="lstm", extensions=False, **QUICK | {"epochs": 200, "controls": 0})


def test_a_study_s_curves_number_and_range_are_of_the_same_seeds(study):
    stores = study.stores
    assert_same(hk.check_stores(study), stores)
    curves = stores.responses.query("day > 20").eval("area = added - compared")
    areas = curves.groupby(["model", "store", "seed"])["area"].sum().groupby(["model", "store"])
    table = stores.table.dropna(subset="present").set_index(["model", "store"])
    assert table.loc["network", "seeds_tested"].tolist() == [2, 2, 2]
    expected = areas.agg(["mean", "min", "max"]).loc[table.index] / stores.storm_mm
    np.testing.assert_allclose(table[["effect", "least", "most"]], expected, atol=1e-12)
    assert (table["low"] <= table["effect"]).all() and (table["effect"] <= table["high"]).all()


def test_each_seed_s_effect_splits_exactly_among_its_cells(study):
    parts = study.findings.carriers.groupby(["component", "seed"], sort=False)["effect"].sum()
    np.testing.assert_allclose(parts, study.stores.seeds.query("model == 'network'")["effect"], atol=1e-5)


def test_a_store_that_the_yardstick_lacks_is_still_measured_and_reported(study, tmp_path):
    snow = study.verdicts.set_index("component").loc["snowpack"]
    assert "snowpack" not in study.components and np.isfinite(snow["effect"]) and np.isnan(snow["reproduced"])
    page = (study.save(tmp_path / "run") / "report.html").read_text(encoding="utf-8")
    assert f"storm of {snow['storm_mm']:.0f} mm in the cold yields" in page and "2 seeds give" in page
    assert {f"response_{store}" for store in ("slow", "soil", "snow")} <= set(hk.figures(study))
    assert_same(hk.load_study(tmp_path / "run"), study)


def test_a_network_that_cannot_run_on_its_own_forecasts_is_told_so(quick_study):
    assert (
        quick_study.verdicts["effect"].isna().all()
        and not quick_study.verdicts["verdict"].eq("learned").any()
    )
    assert (
        "on its own forecasts, it does not simulate the river" in answer.stores(quick_study.examination).text
    )
    assert quick_study.stores.table.query("model == 'awbm'")["present"].notna().all()
