import numpy as np
import pandas as pd
import pytest

from hydroke_torch.probes.years import Years

DAYS = pd.date_range("2001-01-01", "2010-12-31")


@pytest.mark.parametrize(
    ("first", "split", "parts", "sizes"), [("2001", "2007", 1, (10, 4)), ("2007", "2009", 2, (4, 2))]
)
def test_the_year_swap_test_holds_its_level_on_persistent_seasonal_noise(first, split, parts, sizes):
    days = DAYS[first <= DAYS]
    random, years = np.random.default_rng(0), Years(days, days[days >= split], parts)
    season, swaps = np.sin(2 * np.pi * np.arange(len(days)) / 365.25), years.swaps(random, 199)

    def series():
        return season + 0.2 * np.convolve(random.normal(size=len(days) + 29), np.ones(30), "valid")

    predicted, true = np.array([(series(), series()) for _ in range(400)]).swapaxes(0, 1)
    p_values = years.swap_test(true, swaps)(predicted[:, -len(years.test) :])
    assert (len(years.pool), len(years.tested)) == sizes
    assert 0.02 < (p_values <= 0.05).mean() < 0.085 and 0.4 < p_values.mean() < 0.6
