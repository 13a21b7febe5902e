"""A run's folder opens, wherever it has moved and whichever release wrote it, or is refused once with its cause."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT
from small_runs import (
    FLOW,
    GAUGES,
    SCALER,
    TrainedRun,
    assert_same_forecasts,
    edited,
    fulda_as_camels,
    our_forecast,
    own_evaluation,
    trained,
)

import hydroke_torch as hk

NO_TEST = {"test_start_date": None, "test_end_date": None, "test_basin_file": None}
YEAR_EARLIER = {"train_start_date": "01/01/1979", "train_end_date": "31/12/1979"}


@pytest.fixture(scope="module")
def camels(fulda, tmp_path_factory):
    return fulda_as_camels(fulda, tmp_path_factory.mktemp("camels"))


@pytest.fixture(scope="module")
def run(camels):
    return trained(camels)


def assert_refused(folder, cause, **options):
    """Once, before any basin is judged or any folder made."""
    with pytest.raises(hk.HydrokeError, match=cause):
        hk.examine_neuralhydrology(folder, folder.with_name("out"), workers=1, **options)
    assert not folder.with_name("out").exists()


def test_the_command_judges_each_basin_in_the_river_s_units(run, fulda, hydroke, tmp_path):
    without_test = edited(run, tmp_path / "copy", **NO_TEST)
    quick = "--workers=1", "--restarts=1", "--generations=10", "--no-reports"
    code, *_ = hydroke("examine", without_test, "--out=out", "--test=1981:1981", "--device=cpu", *quick)
    assert code == 0 and pd.read_csv("out/summary.csv", dtype=str)["name"].tolist() == list(GAUGES[:2])
    series = pd.read_csv("out/09035900/series.csv", index_col=0, parse_dates=True)
    theirs = own_evaluation(run)["09035900"]
    np.testing.assert_allclose(series["network"][theirs.index], theirs, atol=1e-4)
    np.testing.assert_allclose(series["observed"], 1.3 * fulda.table["flow"][series.index], rtol=1e-4)
    found = hk.load_study("out/09035900")
    assert str(found.test) == "1981-01-01:1981-12-31"
    assert found.laws.table.set_index(["model", "law"])["holds"]["network", "causality"]
    assert re.search(r'"controls": ?0\b', Path("out/09035900/study.json").read_text())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_device_that_is_not_there_is_named(run, tmp_path):
    assert_refused(edited(run, tmp_path / "copy"), "Device cuda is not available", device="cuda")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("file", ["model_epoch002.pt", "train_data/train_data_scaler.p"])
def test_no_code_in_the_folder_is_run(run, tmp_path, file):
    copy, payload = shutil.copytree(run, tmp_path / "copy"), Touches(tmp_path / "ran")
    if file.endswith(".pt"):
        torch.save(payload, copy / file)
    else:
        (copy / file).write_bytes(pickle.dumps(payload))
        (copy / SCALER).unlink()
    assert_refused(copy, "plain weights|could run any code")
    assert not (tmp_path / "ran").exists()


def test_opening_a_run_changes_neither_its_files_nor_the_random_state(run):
    def state():
        return {
            path: path.read_bytes() for path in run.rglob("*") if path.is_file()
        }, torch.get_rng_state().tolist()

    before = state()
    our_forecast(run)
    assert state() == before


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": "mtslstm"}, "mtslstm is not covered"),
        ({"head": "quantile"}, "quantile is not covered"),
        ({"head": "cmal"}, "lacks n_distributions"),
        ({"seq_length": None, "hidden_size": None}, "lacks hidden_size, seq_length"),
        ({"hidden_size": 6}, "weights of the model that config.yml describes"),
        ({"use_frequencies": ["1D", "1h"]}, "1D, 1h, and only daily"),
        ({"dataset": "hourly_camels_us"}, "only daily"),
        ({"target_variables": ["qobs_mm_per_hour"]}, "only daily"),
        ({"dataset": "pixel"}, "no data set named pixel"),
        ({"per_basin_test_periods_file": "days.p"}, "pickle.*--test"),
        ({"additional_feature_files": ["more.p"]}, "pickle"),
        ({"dynamic_inputs": ["PRCP(mm/day)", f"{FLOW}_shift1"]}, "Past flow"),
        ({"test_basin_file": "gone.txt"}, "gone.txt.*--basin-file"),
        ({"data_dir": None}, "names no data set.*--data-dir"),
        ({"data_dir": "."}, "None of the 2 basins.*cannot read 03439000"),
        (NO_TEST, "no test periods.*--test.*trained on 1980-01-01:1980-12-31"),
        ({"train_end_date": "1980-12-31"}, "Cannot read the train dates"),
        (
            {"zero_center_target": False, "log_target": True},
            "older or altered.*: zero_center_target, log_target",
        ),
        ({"static_inputs": ["clay"]}, "evolving_attributes is not covered"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(run, tmp_path, changes, cause):
    assert_refused(edited(run, tmp_path / "copy", **changes), cause)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("config.yml", "", "holds no settings"),
        ("config.yml", "- model", "holds no settings"),
        ("config.yml", "model: [", "not plain YAML"),
        (SCALER, "", "empty or damaged"),
        (SCALER, "xarray_feature_scale: 3", "empty or damaged"),
        (SCALER, "attribute_means: {slope: 1}", "no scaling for SRAD.*clay"),
        ("model_epoch002.pt", "", "plain weights"),
    ],
)
def test_an_empty_or_damaged_file_is_named(run, tmp_path, file, text, cause):
    (edited(run, tmp_path / "copy") / file).write_text(text)
    assert_refused(tmp_path / "copy", cause)


def test_the_keys_of_an_older_release_give_the_same_flow(run, tmp_path):
    renamed = {"static_attributes": None, "camels_attributes": ["slope", "clay"]}
    renamed |= {"target_variables": None, "target_variable": [FLOW]}
    idle = {"cache_data": True, "h5_file": "None", "scaler_file": "a.p", "zero_center_target": True}
    old = edited(run, tmp_path / "old", static_inputs=[], embedding_hiddens=[], **renamed, **idle)
    assert_same_forecasts(run, opened=old)


def test_so_do_values_that_are_given_for_a_daily_frequency(run, tmp_path):
    by_frequency = {"seq_length": {"1D": 20}, "predict_last_n": {"1D": 1}}
    assert_same_forecasts(run, opened=edited(run, tmp_path / "copy", use_frequencies=["1D"], **by_frequency))


def test_the_docs_turn_an_old_scaler_into_one_that_opens(run, tmp_path, monkeypatch):
    from neuralhydrology.datautils.utils import load_scaler

    scaler, old = load_scaler(run), edited(run, tmp_path / "old")
    scaler |= {"xarray_means": scaler.pop("xarray_feature_center")}
    scaler |= {"xarray_stds": scaler.pop("xarray_feature_scale")}
    (old / SCALER).with_suffix(".p").write_bytes(pickle.dumps(scaler))
    (old / SCALER).unlink()
    monkeypatch.chdir(old)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/regional.md").read_text("utf-8"), re.S)[-1], {})
    assert_same_forecasts(run, opened=old)


def test_relative_paths_are_found_above_the_run(run, camels):
    moved = edited(run, camels / "elsewhere/copy", test_basin_file="basins.txt")
    assert TrainedRun(moved).names.tolist() == list(GAUGES[:2])


@pytest.mark.parametrize("test", ["1980-12-31:1981", "1979:1981"])
def test_a_test_period_of_one_s_own_may_not_overlap_the_training(run, tmp_path, test):
    assert_refused(edited(run, tmp_path / "copy", **NO_TEST), "were trained on 1980-01-01", test=test)


def test_every_stretch_of_a_split_training_period_is_kept_out_of_the_test(run, tmp_path):
    split = {"train_start_date": ["01/06/1979", "01/01/1980"], "train_end_date": ["30/06/1979", "31/12/1980"]}
    copy = edited(run, tmp_path / "copy", **split)
    assert str(TrainedRun(copy).periods.train) == "1980-01-01:1980-12-31"
    assert_refused(copy, "trained on 1979-06-01", test="1979:1979")


@pytest.mark.parametrize("written", ["/scratch/someone/runs/base", r"C:\Users\me\runs\base", "runs/base/"])
@pytest.mark.parametrize("place", ["tuned", "base/tuned", "finetuned/03439000/tuned"])
def test_a_finetuned_run_finds_its_base_run_after_a_move(run, tmp_path, written, place):
    edited(run, tmp_path / "base")
    tuned = edited(run, tmp_path / place, is_finetuning=True, base_run_dir=written, **YEAR_EARLIER)
    assert str(TrainedRun(tuned).periods.test) == "1981-01-01:1981-12-31"
    assert_refused(tuned, "also trained on 1980-01-01", test="1980:1981")


def test_a_run_that_neuralhydrology_finetuned_opens_beside_its_base_run_and_no_other(run, camels, tmp_path):
    base = edited(run, tmp_path / "before/base")
    tuned = trained(camels, is_finetuning=True, base_run_dir=base, finetune_modules=["head"], **YEAR_EARLIER)
    base = base.rename(tuned.with_name("base"))
    assert_same_forecasts(tuned)
    (base / SCALER).write_text((base / SCALER).read_text().replace("data: ", "data: 1"))
    assert_refused(tuned, "another scaler")
    shutil.rmtree(base)
    assert_refused(tuned, "not there. Put the base run in")


@pytest.mark.parametrize(
    "origin", [{"is_finetuning": True, "base_run_dir": "base"}, {"checkpoint_path": "base/a.pt"}]
)
def test_the_continued_training_of_an_earlier_run_counts_too(run, tmp_path, origin):
    edited(run, tmp_path / "base")
    edited(run, tmp_path / "base/continue_training_from_epoch002", train_end_date="30/06/1981")
    assert_refused(edited(run, tmp_path / "later", **origin), "also trained on 1980-01-01:1981-06-30")


def test_the_last_weights_are_those_of_continued_training(run, tmp_path):
    later = shutil.copytree(run, tmp_path / "copy") / "continue_training_from_epoch002"
    later.mkdir()
    shutil.copy(run / "model_epoch001.pt", later / "model_epoch003.pt")
    assert TrainedRun(later.parent).title.endswith("epoch002/model_epoch003.pt")


def test_one_basin_that_cannot_be_read_does_not_stop_the_rest(run, tmp_path):
    (tmp_path / "basins.txt").write_text(f"00000000\n{GAUGES[1]}")
    opened = TrainedRun(run, basin_file=tmp_path / "basins.txt")
    assert opened.read(1).name == GAUGES[1]
    with pytest.raises(hk.HydrokeError, match="cannot read 00000000"):
        opened.read(0)
