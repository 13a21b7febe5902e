"""Folders of format version 1, written by commit d5433ba from the bundled basin, with its figures drawn tiny."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, assert_same

import hydroke_torch as hk

KINDS = {
    "mlp": hk.Study,
    "lstm": hk.Study,
    "calibration": hk.Calibration,
    "simulation": hk.Calibration,
    "examination": hk.Examination,
    "activations": hk.Examination,
}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    shutil.unpack_archive(ROOT / "tests/data/format_1.tar.xz", folder)
    return folder


@pytest.mark.parametrize("name", KINDS)
def test_an_old_folder_opens_and_is_saved_again_whole(old, name, tmp_path):
    run = hk.load_study(old / name)
    new = run.save(tmp_path / "new")
    assert type(run) is KINDS[name] and json.loads((new / "study.json").read_text())["format_version"] == 2
    assert_same(hk.load_study(new), run)
    for path in (old / name).glob("*.csv"):
        before, after = pd.read_csv(path), pd.read_csv(new / path.name)
        if "verdict" in before:
            after = after.assign(verdict=after["saved_verdict"], reason=after["saved_reason"])
        pd.testing.assert_frame_equal(after[before.columns], before)


def test_what_was_called_learned_is_encoded_and_the_word_is_kept(old):
    verdicts = hk.load_study(old / "examination").verdicts
    assert verdicts["saved_verdict"].tolist() == [
        "learned and used",
        "tracked",
        "tracked",
        "learned and used",
    ]
    assert verdicts["verdict"].tolist() == ["encoded", "tracked", "tracked", "encoded"]
    assert "Run it again" in verdicts["reason"][0] and verdicts["reproduced"].isna().all()


@pytest.mark.parametrize("name", ["mlp", "lstm"])
def test_an_old_study_still_predicts_and_examines(old, name):
    study, saved = hk.load_study(old / name), pd.read_csv(old / name / "series.csv")
    np.testing.assert_allclose(
        study.predict(study.basin)[["awbm", "network"]], saved[["awbm", "network"]], rtol=1e-4, atol=1e-9
    )
    assert study.examine(study.activations.iloc[:, 0]).verdicts["r2"][0] > 0.5
