import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydroke_torch.disk.csv_tables import read_table, write_table


def test_a_table_is_stored_alike_under_every_pandas_and_comes_back_exactly(tmp_path):
    # The years and the unit that a basin can have under each pandas.
    first, last, unit = (1700, 2200, "ns") if pd.__version__.startswith("2.") else (1600, 2400, "s")
    days = pd.DatetimeIndex(np.array([f"{first}-01-01", f"{last}-01-02"], "datetime64[s]"), name="date")
    columns = {
        "period": ["test", None],
        "flow": [0.1 + 0.2, np.nan],
        "seed": [1, 2],
        "central": [True, False],
    }
    table, path = pd.DataFrame(columns, days), tmp_path / "t.csv"
    types = write_table(table, path)
    assert list(types.values()) == ["datetime64[s]", "str", "float64", "int64", "bool"]
    assert path.read_bytes().split(b"\n")[1:] == [
        f"{first}-01-01,test,0.30000000000000004,1,True".encode(),
        f"{last}-01-02,,,2,False".encode(),
        b"",
    ]
    expected = table.fillna({"period": ""}).set_axis(days.as_unit(unit))
    pd.testing.assert_frame_equal(read_table(path, types, "date"), expected, check_exact=True)


@given(st.lists(st.text("=+-@'\"01, aNA\n", max_size=6), min_size=1, max_size=5))
def test_text_round_trips_and_is_never_a_formula(tmp_path_factory, names):
    path, table = tmp_path_factory.mktemp("table") / "t.csv", pd.DataFrame({"=name": names, "x": -0.1})
    types = write_table(table, path)
    pd.testing.assert_frame_equal(read_table(path, types, None), table)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    pd.testing.assert_frame_equal(read_table(path, types, None), table)
    assert not pd.read_csv(path, header=None, dtype=str, keep_default_na=False)[0].str.match("[=+@-]").any()


@given(st.lists(st.floats(), min_size=1, max_size=9), st.integers(1, 3))
def test_any_number_comes_back_exactly(tmp_path_factory, numbers, columns):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    table = pd.DataFrame({f"a,{column}": numbers for column in range(columns)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hydroke_torch.disk.csv_tables._CELLS_AT_ONCE", 4)
        types = write_table(table, path)
    pd.testing.assert_frame_equal(read_table(path, types, None), table, check_exact=True)
