import pandas as pd
import pytest
import torch

from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.probes.ablation import ablate, phases

DAYS = pd.date_range("2001-01-01", "2010-12-31")


def test_phases_of_a_small_hydrograph():
    flow = pd.Series([1, 1, 4, 9, 6, 3, 2, 1, 1, 1], DAYS[:10])
    assert phases(flow, flow.index)[1:8].tolist() == [
        "low flow",
        "rising limb",
        "crest",
        *["falling limb"] * 3,
        "low flow",
    ]


@torch.no_grad()
def test_a_unit_that_fires_only_on_crests_has_that_role(fulda):
    flow = fulda.table["flow"]
    train, test = flow[:"1984"].index, flow["1985":].index
    crest = flow * (phases(flow, train) == "crest")
    network = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(3, 1, bias=False)).double()
    network[1].weight.copy_(torch.tensor([[1.0, 1, 0]]))
    recorder = Recorder.of(network, pd.concat([crest, flow - crest, flow], axis=1), "0")
    roles = ablate(RecordedNetworks.of_networks([network], recorder, flow), train, test)
    assert roles["role"][0] == "crest" != roles["role"][1] and roles["role"][2] == "none"
    assert roles["cost"][0] == pytest.approx(
        ((crest[test] - crest[train].mean()) ** 2).mean() / flow[test].var(ddof=0)
    )
