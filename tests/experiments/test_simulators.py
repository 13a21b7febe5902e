import numpy as np
import pandas as pd
import pytest
import torch

import hydroke_torch as hk
from hydroke_torch.experiments.declared_inputs import DeclaredInputs, Formula, Input, declare
from hydroke_torch.experiments.model_simulator import ModelSimulator
from hydroke_torch.experiments.network_simulator import network_simulator, without_terms
from hydroke_torch.experiments.scenario import Change, Scenario
from hydroke_torch.models.awbm import AWBM_MODEL

KNOWN = {"a1": 0.2, "a2": 0.4, "c1": 15, "c2": 80, "c3": 220, "bfi": 0.5, "k_base": 0.97, "k_surface": 0.5}
KNOWN |= {"delay": 1.4, "et_factor": 1.1, "snow_threshold": 1.0, "melt_factor": 2.0}


def test_a_restarted_model_equals_the_module_on_spliced_weather(fulda):
    model = ModelSimulator(AWBM_MODEL, KNOWN, hk.calibrate(fulda, fixed=KNOWN).rule.apply(fulda))
    eve, borrowed = pd.to_datetime(["1981-03-05"]), pd.date_range("1986-01-10", periods=30)
    flow = model.run(Scenario(eve, 30, {"rain": Change(2.0)}, borrowed.to_numpy()[None])).flow[0]
    future = model.forcing.loc[borrowed].eval("rain = 2 * rain")
    spliced = pd.concat([model.forcing.loc[: eve[0]], future])[["rain", "et", "temperature"]]
    expected = hk.AWBM(**KNOWN)(*torch.tensor(spliced.to_numpy().T.copy())).flow[-30:]
    np.testing.assert_allclose(flow, expected.detach(), atol=1e-10)


def test_a_network_on_past_flow_runs_on_its_own_forecasts(quick_study):
    scaling, record = quick_study.networks.forecaster.scaling, quick_study.basin.table
    network = quick_study.networks.forecaster.network
    simulator = network_simulator(network, declare(scaling.inputs(record), {}, record), scaling.forecast)
    past, future = pd.to_datetime(["1981-03-05"]), pd.to_datetime(["1986-03-01"])
    factor = np.linspace(0, 1, 12)
    flow = simulator.run(
        Scenario(
            past, 12, {"rain": Change(factor)}, pd.date_range(future[0], periods=13).to_numpy()[None, 1:]
        )
    ).flow[0]

    table = record[: past[0]].tail(3)
    for day, rain in zip(
        pd.date_range(past[0], periods=13)[1:], factor * record["rain"][future[0] :][1:13], strict=True
    ):
        table.loc[day, "rain"] = rain
        table.loc[day, "flow"] = scaling.predict(network, scaling.inputs(table)).iloc[-1]
    np.testing.assert_allclose(flow, table["flow"][3:], rtol=2e-3)


TABLE = pd.DataFrame(np.random.default_rng(0).random((800, 3)), pd.date_range("2001", periods=800))


def squared(network, inputs):
    return (network(inputs)[:, 0] + 1).clamp(min=0) ** 2


def flows_of_three_seeds(forward):
    """(starts, seeds, days) from each simulator that `without_terms` makes, and from the seeds run apart."""
    inputs = (Input("rain", 0, Formula()), Input("rain", 1, Formula()), Input("flow", 1, Formula(0.5)))
    networks = [hk.MLP(3, 4, 1, seed=seed) for seed in range(3)]
    apart = [network_simulator(one, DeclaredInputs(TABLE, inputs), forward) for one in networks]
    scenario = Scenario(TABLE.index[10:15], 20, {"rain": Change(factor=3.0)})
    joined = [one.run(scenario).flow.reshape(5, -1, 20) for one in without_terms(networks, apart, forward)]
    return joined, np.stack([one.run(scenario).flow for one in apart], 1)


@pytest.mark.usefixtures("as_when_judging")
def test_one_simulator_gives_the_flows_that_several_seeds_give_apart():
    (together,), apart = flows_of_three_seeds(squared)
    np.testing.assert_allclose(together, apart, rtol=1e-9)


@pytest.mark.usefixtures("as_when_judging")
def test_a_forward_that_reaches_into_its_network_gives_each_seed_its_own_flow():
    joined, apart = flows_of_three_seeds(lambda network, x: squared(network, x) + network.output.bias**2)
    np.testing.assert_allclose(np.concatenate(joined, 1), apart, rtol=1e-9)
