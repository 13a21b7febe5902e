from dataclasses import replace

import numpy as np
import pytest
import torch

from hydroke_torch.calibration.objective import OBJECTIVES, Objective
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.models.awbm import AWBM_MODEL
from hydroke_torch.models.awbm.parameters import PARAMETERS
from hydroke_torch.models.registry import MODELS


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize(
    "narrowed", [{}, {"delay": (0, 2), "melt_factor": (5, 8)}], ids=["wide", "shortcuts"]
)
def test_kernel_and_batched_module_give_one_loss_across_gaps(fulda, name, narrowed):
    forcing = fulda.table.assign(et=1.5).iloc[:1200].copy()
    forcing.iloc[500:600] = np.nan
    observed = forcing["flow"].where(np.arange(1200) % 7 > 0)
    objective = Objective(AWBM_MODEL, name, forcing, observed)
    space = SearchSpace(AWBM_MODEL, {name: one.searched for name, one in PARAMETERS.items()} | narrowed)
    population = space.decode(np.random.default_rng(0).random((150, 12)))
    batched = objective.through_module({key: torch.tensor(value) for key, value in population.items()})
    np.testing.assert_allclose(objective.of_population(population), batched, rtol=1e-7)


def space_of(model):
    return SearchSpace(model, {name: one.searched for name, one in model.parameters.items()})


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_fast_route_scores_as_one_run_at_a_time_does(fulda, name, objective):
    forcing = fulda.table.assign(et=1.5).iloc[:1200].copy()
    forcing.iloc[500:600] = np.nan
    space = space_of(MODELS[name]).including(["et_factor", "melt_factor"])
    population = space.decode(np.random.default_rng(0).random((13, len(space.free))))
    fast, plain = (
        Objective(model, objective, forcing, forcing["flow"][::2]).of_population(population)
        for model in (MODELS[name], replace(MODELS[name], population_sums=None))
    )
    np.testing.assert_allclose(fast, plain, rtol=1e-7)
