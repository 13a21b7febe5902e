import numpy as np
import pandas as pd
import pytest

from hydroke_torch.batch.summary import pooled_effects, shared_cells, summary_columns
from hydroke_torch.results.settings import Settings


def test_the_pooled_effect_is_the_median_of_the_tested_basins():
    effects = pd.Series([0.01, 0.05, 0.06, 0.09, np.nan])
    table = pd.DataFrame({"aridity": [0.5, 0.5, 0.5, 2, 2], "snow_fraction": 0.0}).reindex(
        columns=summary_columns(Settings())
    )
    table = table.assign(
        baseflow=["tracked", *["learned"] * 3, "undetermined"],
        baseflow_effect=effects,
        baseflow_reproduced=effects[:3] * 10,
        awbm_baseflow_effect=[0.1, 0.1, 0.1, 0.3, 0.9],
    )
    pooled = pooled_effects(table, "awbm").set_index("climate")
    figures = ["basins", "learned", "effect", "reproduced", "yardstick_effect"]
    assert pooled.loc["All", figures].tolist() == pytest.approx([4, 3, 0.055, 0.5, 0.1])
    assert pooled.loc["Humid", ["effect_low", "effect_high"]].tolist() == [0.01, 0.06]
    assert np.isnan(pooled.loc["Dry", "effect_low"])


@pytest.mark.parametrize(
    ("truth", "least", "most"), [("by store", 19, 20), ("by basin", 0, 2), ("for all stores", 0, 2)]
)
def test_the_same_cells_are_found_only_where_each_store_has_its_own(truth, least, most):
    random, stores = np.random.default_rng(0), ("baseflow", "soil_moisture")
    leading = {store: random.normal(size=64) ** 3 for store in stores}

    def portions(store):
        pattern = (
            random.normal(size=64) ** 3
            if truth == "by basin"
            else leading[store if truth == "by store" else stores[0]]
        )
        return pd.DataFrame(
            {"component": store, "seed": 0, "unit": range(64), "portion": pattern + random.normal(size=64)}
        )

    cells = shared_cells({str(basin): pd.concat(map(portions, stores)) for basin in range(20)})
    assert cells["basins"].tolist() == [20, 20] and cells["same_cells"].between(least, most).all()
