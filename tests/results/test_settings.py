import pytest

import hydroke_torch as hk
from hydroke_torch.results.settings import Settings


def test_options_typed_as_text_mean_what_they_say():
    settings = Settings.of({"hidden": "16", "try_hidden": "2,3", "seeds": "3", "device": "cpu:0"})
    assert (settings.hidden, settings.try_hidden, settings.seeds, settings.device) == (
        (16,),
        (2, 3),
        3,
        "cpu",
    )


@pytest.mark.parametrize(
    "option",
    [
        {"paper": "false"},
        {"refine": "no"},
        {"seeds": 2.5},
        {"hidden": "wide"},
        {"fixed": "bfi=0.4"},
        {"network": 1},
    ],
)
def test_an_option_of_the_wrong_type_is_named(fulda, option):
    with pytest.raises(hk.HydrokeError, match=f"option {next(iter(option))}"):
        hk.run_study(fulda, **option)
