"""Folders of format versions 1 and 2, written from the bundled basin by commits d5433ba and 2fb9c42."""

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
    assert type(run) is KINDS[name] and json.loads((new / "study.json").read_text())["format_version"] == 3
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


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_2")
    shutil.unpack_archive(ROOT / "tests/data/format_2.tar.xz", folder)
    return folder


@pytest.mark.parametrize("name", ["mlp", "examination", "physics", "comparison", "regional/upper"])
def test_every_value_of_a_version_2_folder_is_kept_and_its_report_says_to_run_again(second, name, tmp_path):
    run = hk.load_study(second / name)
    new = run.save(tmp_path / "new")
    assert_same(hk.load_study(new), run)
    for path in (second / name).rglob("*.csv"):
        place = new / path.relative_to(second / name)
        before, after = (
            pd.read_csv(path),
            pd.read_csv(place if place.exists() else place.with_name(f"saved_{path.name}")),
        )
        kept = [f"saved_{column}" if f"saved_{column}" in after else column for column in before]
        pd.testing.assert_frame_equal(after[kept].set_axis(before.columns, axis=1), before)
    page = (new / "report.html").read_text(encoding="utf-8")
    assert "again." in page.partition("<nav")[0] and 'class="verdict learned"' not in page


@pytest.mark.parametrize("name", ["mlp", "regional/upper"])
def test_version_2_s_learned_opens_as_what_its_probes_found(second, name, tmp_path):
    study = hk.load_study(second / name)
    was_learned = study.verdicts.query("saved_verdict == 'learned'")
    evidence = study.findings.evidence.query("yardstick == 'main'").groupby("component")
    is_encoded = evidence.apply(
        lambda seeds: seeds[["tracked", "beats_untrained", "beats_forecast"]].all(axis=1).mean() > 0.5
    )
    assert len(was_learned) and was_learned["reason"].str.contains("said 'learned'.*Run it again").all()
    assert was_learned["verdict"].tolist() == [
        "encoded" if is_encoded[one] else "tracked" for one in was_learned["component"]
    ]
    assert study.stores is None and study.verdicts[["effect", "reproduced"]].isna().all(axis=None)
    assert "storm of" not in (study.save_for_paper(tmp_path / "paper") / "methods.txt").read_text(
        encoding="utf-8"
    )
    assert hk.check_stores(study).table.query("model == 'awbm'")["effect"].notna().all()


def test_an_old_study_beside_a_new_one_lends_it_no_learned(second, quick_study):
    both = hk.compare({"old": second / "mlp", "new": quick_study})
    assert not both.verdicts["verdict"].eq("learned").any() and "old was made before" in both.notes[-1]
