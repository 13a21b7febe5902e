import pytest
from conftest import case, text

import hydroke_torch as hk


def test_snow_beside_rain_is_added_or_left_out_only_on_request():
    with pytest.raises(hk.HydrokeError, match="--snowfall-column.*--rain-column"):
        case("rain-and-snow-apart.csv")
    added, alone = (
        case("rain-and-snow-apart.csv", **{f"{one}_column": one[:4]}) for one in ("snowfall", "rain")
    )
    assert [one.table["rain"].mean() for one in (added, alone)] == pytest.approx([2.206, 1.433], abs=0.001)
    assert list(added.table) == ["rain", "temperature", "flow"]


def test_snowfall_may_have_its_own_file_and_unit():
    files = "date,rainfall (mm)\n2001-01-01,2", "date,tmean,Snowfall (cm)\n2001-01-01,-1,0.5"
    with pytest.raises(hk.HydrokeError, match="Snowfall"):
        text(*files)
    assert text(*files, snowfall_column="snowfall").table["rain"].item() == 7


@pytest.mark.parametrize(
    "header", ["rain,snow depth (cm)", "rain,SWE (mm)", "rain,snow water (mm)", "prcp,snow"]
)
def test_a_snowpack_or_the_snow_within_precipitation_is_not_added(header):
    assert text(f"date,{header}\n2001-01-01,2,30").table["rain"].item() == 2


@pytest.mark.parametrize(
    "header",
    [
        "rain,snowfall_water_equivalent (mm)",
        "rain,P_snow",
        "rain,sf",
        "Regen,Neuschnee",
        "rain1,snow1",
        "Hyden rain,Hyden snow",
    ],
)
def test_snowfall_is_known_by_other_names(header):
    content = f"date,{header}\n2001-01-01,2,3"
    with pytest.raises(hk.HydrokeError, match="--snowfall-column"):
        text(content)
    assert text(content, snowfall_column=header.split(",")[1]).table["rain"].item() == 5


def test_snowfall_is_not_added_to_all_precipitation_unless_both_are_named():
    content = "date,pr (mm),prsn (mm)\n2001-01-01,5,3"
    with pytest.raises(hk.HydrokeError, match="may hold the snow already"):
        text(content, snowfall_column="prsn")
    assert text(content, snowfall_column="prsn", rain_column="pr").table["rain"].item() == 8


def test_a_file_of_snowfall_alone_is_told_how_to_be_added():
    with pytest.raises(hk.HydrokeError, match="--snowfall-column"):
        text("date,rain\n2001-01-01,2", "date,snowfall\n2001-01-01,3")
