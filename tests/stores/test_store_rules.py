import pytest
from conftest import ROOT

from hydroke_torch.stores.rules import SeedEffect, StoreRules
from hydroke_torch.stores.wording import SLOW_FALSE_ALARMS, SOIL_FALSE_ALARMS, caveat


def seed(effect=0.1, nse=0.8, **changes):
    return SeedEffect(
        **{"low": 0.8 * effect, "high": 1.2 * effect, "late_effect": effect / 2, "impossible": 0} | changes,
        nse=nse,
        effect=effect,
    )


@pytest.mark.parametrize(
    ("store", "seeds", "present", "close_calls"),
    [
        ("slow", [seed()], True, []),
        ("snow", [seed()], False, []),
        ("slow", [seed(0.021)], True, ["effect"]),
        ("slow", [seed(low=0.005)], False, []),
        ("slow", [seed(late_effect=0.01)], False, []),
        ("soil", [seed(late_effect=0.01)], True, []),
        ("snow", [seed(0.18, compared_yield=0.1)], True, []),
        ("snow", [seed(0.18, compared_yield=0.5)], False, []),
        ("snow", [seed(0.3, compared_yield=0.7)], True, []),
        ("slow", [seed(nse=0.49)], None, ["fit"]),
        ("slow", [seed(impossible=0.2)], None, []),
        ("slow", [seed(), seed(), seed(0)], True, ["seeds"]),
        ("slow", [seed(), seed(0), seed(nse=0.1)], False, ["seeds"]),
        ("slow", [seed(), seed(nse=0.1)], None, []),
    ],
)
def test_the_rules(store, seeds, present, close_calls):
    assert (StoreRules(store).outcome(seeds), StoreRules(store).close_calls(seeds)) == (present, close_calls)


@pytest.mark.parametrize("counts", [SOIL_FALSE_ALARMS, SLOW_FALSE_ALARMS])
def test_the_false_alarms_are_those_that_are_published(counts):
    assert "{} of {}, ".format(*counts) in (ROOT / "docs/error-rates.md").read_text(encoding="utf-8")


def test_only_a_slow_store_as_small_as_the_false_ones_is_doubted():
    assert "need not be the river's" in caveat("slow", 0.03)
    assert caveat("slow", 0.05) == caveat("snow", 0.03) == ""
