"""A result carries the versions that made it."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from conftest import QUICK, ROOT

import hydroke_torch as hk
from hydroke_torch.batch.folders import other_origin
from hydroke_torch.report.methods import Methods
from hydroke_torch.run_folder.manifest import write_manifest

TODAY = f"hydroke_torch {hk.__version__}"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    for number in (1, 2):
        shutil.unpack_archive(ROOT / f"tests/data/format_{number}.tar.xz", folder / f"0.{number}.0")
    return folder


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(
        "hydroke_torch.report.page.embedded", lambda *_: {"title": "", "reading": "", "png": ""}
    )


def manifest(folder):
    return json.loads((folder / "study.json").read_text())


def footer(folder):
    return re.search("<footer>Made with (.*), after", (folder / "report.html").read_text("utf-8"))[1]


@pytest.mark.parametrize(
    "name", ["0.1.0/calibration", "0.1.0/examination", "0.2.0/physics", "0.2.0/comparison"]
)
def test_an_old_run_keeps_its_release_wherever_it_is_shown(old, name, tmp_path):
    made_with = f"hydroke_torch {name.split('/')[0]}"
    again = hk.load_study(old / name).save(tmp_path / "again")
    assert manifest(again)["versions"] == manifest(old / name)["versions"]
    assert footer(again) == made_with and f"made with {made_with}," in Methods(hk.load_study(again)).text


def test_the_parts_of_an_old_study_are_old_and_what_is_computed_from_it_is_new(old):
    study = hk.load_study(old / "0.2.0/mlp")
    assert {part.release for part in (study, study.calibration, study.examination, study.laws)} == {"0.2.0"}
    assert hk.simulate(study, rain="+10%").release == hk.__version__


def test_a_run_of_the_first_release_that_the_second_saved_again_is_recognised(old, tmp_path):
    folder = shutil.copytree(old / "0.2.0/examination", tmp_path / "run")
    content = manifest(folder)
    table = folder / "verdicts.csv"
    header, *rows = table.read_text("utf-8").splitlines()
    table.write_text("\n".join([f"{header},saved_verdict", *(f"{row},learned" for row in rows), ""]), "utf-8")
    content["examination"]["verdicts"]["types"]["saved_verdict"] = "str"
    write_manifest(folder, content, content["files"])
    assert hk.load_study(folder).release == "0.1.0"


def test_a_study_names_the_release_of_a_calibration_that_it_reused(old, tmp_path):
    fit = hk.load_study(old / "0.1.0/calibration")
    options = {name: QUICK[name] for name in ("epochs", "laws")} | {"seeds": 1, "controls": 0}
    folder = hk.run_study(fit.basin, calibration=fit, **options).save(tmp_path / "run", report=False)
    study = hk.load_study(folder)
    assert f"{TODAY} (with the AWBM calibration from release 0.1.0)" in Methods(study).text
    assert other_origin(folder, study.settings) == "with a calibration of another release, 0.1.0"
    older = replace(study, versions=fit.versions).save(tmp_path / "older", report=False)
    assert other_origin(older, study.settings) == "by another release, 0.1.0"


def test_a_comparison_names_the_releases_of_its_runs(old, tmp_path):
    folder = hk.compare({"a": old / "0.2.0/mlp", "b": old / "0.2.0/mlp"}).save(tmp_path / "both")
    assert footer(folder) == f"{TODAY} (with the run a from release 0.2.0 and the run b from release 0.2.0)"
