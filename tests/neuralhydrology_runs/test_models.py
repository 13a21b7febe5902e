"""Each model and head gives us the flow that neuralhydrology's own evaluation does."""

import copy

import HydroErr
import numpy as np
import pytest
import torch
from ruamel.yaml import YAML
from small_runs import (
    FLOW,
    GAUGES,
    SCALER,
    TrainedRun,
    assert_same_forecasts,
    edited,
    fulda_as_generic,
    our_forecast,
    own_evaluation,
    trained,
    write_camels,
)

import hydroke_torch as hk

EMBEDDING = {"type": "fc", "hiddens": [4], "activation": "tanh", "dropout": 0.1}
HEADS = {
    "gmm": {"loss": "gmmloss", "n_distributions": 3},
    "cmal": {"loss": "cmalloss", "n_distributions": 3, "target_variables": ["precip_wide", "q_mm"]},
    "umal": {"loss": "umalloss", "n_taus": 3, "tau_down": 0.05, "tau_up": 0.9},
}
MCLSTM = {
    "model": "mclstm",
    "mass_inputs": ["precip"],
    "dynamic_inputs": ["tmax", "tmin"],
    "statics_embedding": EMBEDDING,
    "initial_forget_bias": -2,
    "custom_normalization": {name: {"centering": None, "scaling": None} for name in ("precip", "q_mm")},
}


@pytest.fixture(scope="module")
def generic(fulda, tmp_path_factory):
    return fulda_as_generic(fulda, tmp_path_factory.mktemp("generic"))


@pytest.fixture(scope="module")
def runs(generic):
    """A run of each head, and an MC-LSTM."""
    heads = {head: trained(generic, head=head, **options) for head, options in HEADS.items()}
    return heads | {"mclstm": trained(generic, **MCLSTM)}


def network_and_windows(run):
    opened = TrainedRun(run)
    user = opened.network_in(opened.read(0))
    table = torch.tensor(user.inputs.dropna().to_numpy(), dtype=torch.float32)
    return user.networks[0], table.unfold(0, 20, 97).mT, opened


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "ealstm", "statics_embedding": EMBEDDING},
        {"model": "embcudalstm", "statics_embedding": EMBEDDING},
        {"model": "gru", "use_basin_id_encoding": True},
        {"model": "customlstm", "initial_forget_bias": 1, "target_variables": ["precip_wide", "q_mm"]},
    ],
    ids=lambda changes: changes["model"],
)
def test_the_forecast_is_that_of_its_own_evaluation(generic, changes):
    assert_same_forecasts(trained(generic, **changes), "q_mm")


def test_so_it_is_with_the_weights_of_a_release_that_had_one_embedding(generic, tmp_path):
    run = trained(generic, dynamics_embedding=EMBEDDING)
    path = edited(run, tmp_path / "old") / "model_epoch002.pt"
    weights = {key.replace("embeddings.0", "embedding"): value for key, value in torch.load(path).items()}
    assert "embedding_net.dynamics_embedding.net.0.weight" in weights
    torch.save(weights, path)
    assert_same_forecasts(run, "q_mm", opened=path.parent)


def test_so_it_is_on_three_camels_basins(data, tmp_path):
    forcings, flows = {}, {}
    as_nldas_spells_them = "Year Mnth Day Hr Dayl(s) PRCP(mm/day) SRAD(W/m2) SWE(mm) Tmax(C) Tmin(C) Vp(Pa)"
    for gauge in GAUGES:
        lines = next(data.glob(f"formats/camels_us/{gauge}_lump*")).read_text().splitlines()
        lines[3] = as_nldas_spells_them
        forcings[f"{gauge}_lump_nldas_forcing_leap.txt"] = "\n".join(lines)
        name = f"{gauge}_streamflow_qc.txt"
        flows[name] = (data / "formats/camels_us" / name).read_text()
    write_camels(tmp_path, forcings, flows)
    assert_same_forecasts(trained(tmp_path, 2000, seq_length=365, epochs=1), FLOW)


def test_negative_flow_is_clipped_where_the_run_s_own_score_clips_it(generic, fulda, tmp_path):
    run = trained(generic)
    weights = torch.load(run / "model_epoch002.pt")
    weights["head.net.0.bias"] -= 1.0
    torch.save(weights, run / "model_epoch002.pt")
    assert (our_forecast(run) < 0).mean() > 0.1
    clipped = edited(run, tmp_path / "clipped", clip_targets_to_zero=["q_mm"])
    ours = our_forecast(clipped).loc["1981"]
    theirs = own_evaluation(clipped, metrics=["NSE"])["first"]["NSE"]
    assert HydroErr.nse(ours, fulda.table["flow"][ours.index]) == pytest.approx(theirs, abs=1e-4)
    assert our_forecast(edited(run, tmp_path / "old", clip_target_to_zero=["q_mm"])).loc["1981"].equals(ours)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(
    ("handling", "is_clipped"), [("none", False), ("clip", False), ("truncate", False), ("truncate", True)]
)
def test_a_probabilistic_head_gives_the_mean_of_its_own_samples(runs, tmp_path, head, handling, is_clipped):
    (tmp_path / "one.txt").write_text("first")
    run = edited(
        runs[head],
        tmp_path / "copy",
        test_basin_file=str(tmp_path / "one.txt"),
        test_end_date="12/01/1981",
        run_dir=str(tmp_path / "copy"),
        n_samples=1500 if head == "umal" else 10_000,
        n_taus=500,
        negative_sample_handling=handling,
        negative_sample_max_retries=2,
        clip_targets_to_zero=["q_mm"] if is_clipped else None,
    )
    scaler = YAML().load(run / SCALER)
    scaler["xarray_feature_center"]["data_vars"]["q_mm"]["data"] = -0.1  # so that many samples are negative
    YAML().dump(scaler, run / SCALER)
    samples = own_evaluation(run, "q_mm")["first"].clip(lower=0 if is_clipped else None)
    assert handling != "none" or (samples < 0).mean(axis=None) > 0.2
    # UMAL's samples come from a third as many random taus, which at most doubles their error.
    error = samples.sem(axis=1) * (2 if head == "umal" else 1)
    scores = (our_forecast(run)[samples.index] - samples.mean(axis=1)) / error
    assert scores.abs().max() < 4


def test_a_umal_head_with_no_mean_is_refused(runs, tmp_path):
    with pytest.raises(hk.HydrokeError, match="no mean"):
        TrainedRun(edited(runs["umal"], tmp_path / "copy", tau_down=0.0))


def test_neuralhydrology_s_mclstm_depends_on_its_batch_and_ours_does_not(runs):
    network, windows, opened = network_and_windows(runs["mclstm"])
    with torch.no_grad():
        together, alone = (
            opened.model(network.scaled(batch))["y_hat"][0] for batch in (windows, windows[:1])
        )
        assert not torch.allclose(together, alone, rtol=1e-2)
        torch.testing.assert_close(network(windows)[0], network(windows[:1])[0])


def test_the_mclstm_is_neuralhydrology_s_with_the_batch_s_sum_held_still(runs, monkeypatch):
    network, windows, opened = network_and_windows(runs["mclstm"])
    with torch.no_grad():
        ours = network(windows)
        monkeypatch.setattr(torch.Tensor, "norm", norm_held_at(network.divisor))
        torch.testing.assert_close(ours, opened.model(network.scaled(windows))["y_hat"])


def norm_held_at(value, usual=torch.Tensor.norm):
    return lambda tensor, *given, **named: value if given == (1,) else usual(tensor, *given, **named)


def test_the_mclstm_is_near_its_own_evaluation_and_a_note_says_how_near(runs):
    theirs = own_evaluation(runs["mclstm"], "q_mm")["first"]
    gaps = our_forecast(runs["mclstm"])[theirs.index] - theirs
    assert gaps.abs().max() < 0.02 * theirs.std()
    on_first_batch = np.sqrt((gaps[:256] ** 2).mean())
    assert any(f"by {on_first_batch:.2g} mm/day" in note for note in TrainedRun(runs["mclstm"]).notes)


@pytest.mark.parametrize("kind", [*HEADS, "mclstm"])
def test_the_units_reach_the_flow_and_every_tensor_moves_with_the_network(runs, kind):
    network, windows, _ = network_and_windows(runs[kind])
    layer, shapes = network.get_submodule(network.hidden_layers[0].removesuffix(":cell")), []

    def silenced(_layer, _given, output):
        units = output[0] if isinstance(output, tuple) else output
        shapes.append(units.shape)
        return (0 * units, output[1]) if isinstance(output, tuple) else 0 * units

    usual = network(windows)
    with layer.register_forward_hook(silenced):
        assert not torch.allclose(network(windows), usual)
    assert shapes == [(len(windows), 20, 5)]
    assert copy.deepcopy(network).to("meta")(windows.to("meta")).is_meta
