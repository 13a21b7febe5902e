import io
import os
import subprocess
import sys

import pandas as pd
import pytest
from conftest import ROOT, run_python

import hydroke_torch as hk

LIGHT = ["--restarts", "1", "--generations", "10", "--no-refine"]


def test_study_with_no_file_writes_the_run_folder(hydroke, tmp_path):
    code, output, _ = hydroke("study", *LIGHT, "--seeds", "1", "--epochs", "10", "--hidden", "2")
    folder = tmp_path / "runs" / "fulda"
    assert code == 0 and "Persistence" in output and "report.html" in output
    assert set(pd.read_csv(folder / "metrics.csv")["model"]) == {"awbm", "network", "persistence", "linear"}
    assert {"date", "observed", "awbm", "network", "baseflow"} <= set(pd.read_csv(folder / "series.csv"))
    assert pd.read_csv(folder / "correlations.csv")["unit"].tolist() == ["HN1", "HN2"]


def test_calibrate_takes_fixed_values_and_never_reuses_a_default_folder(hydroke, tmp_path):
    (tmp_path / "runs" / "fulda").mkdir(parents=True)
    assert hydroke("calibrate", *LIGHT, "--classic", "--fix", "bfi=0.4", "--bound", "c3=600:800")[0] == 0
    parameters = hk.load_study(tmp_path / "runs" / "fulda-2").parameters
    assert len(parameters) == 8 and parameters["bfi"] == 0.4 and 600 <= parameters["c3"] <= 800


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["--fix", "bfi"], "bfi=0.4"),
        (["--test", "2001:2002"], "1988-12-31"),
        (["--seeds", "0"], "seeds"),
    ],
)
def test_a_mistake_gives_a_short_message_and_no_folder(hydroke, tmp_path, arguments, message):
    code, _, errors = hydroke("study", *arguments, "--out", "run")
    assert code == 1 and message in errors and not list(tmp_path.iterdir())


def test_help_does_not_wait_for_torch():
    result = run_python("-X", "importtime", "-m", "hydroke_torch", "study", "--help")
    assert "--train" in result.stdout
    assert " torch" not in result.stderr and "pandas" not in result.stderr


def test_the_training_script(tmp_path):
    result = run_python(
        ROOT / "scripts/train.py", "--seeds", "1", "--device", "cpu", "--out", tmp_path / "run"
    )
    assert result.returncode == 0, result.stderr
    assert len(hk.load_study(tmp_path / "run").seeds) == 1


@pytest.mark.parametrize("gauge", ["03439000", "09035900"])
def test_camels_runs_through_the_study(data, hydroke, tmp_path, gauge):
    files = data.glob(f"formats/camels_us/{gauge}*")
    assert hydroke("study", *files, "--seeds", 1, "--restarts", 2, "--out", "run")[0] == 0
    metrics = pd.read_csv(tmp_path / "run/metrics.csv", index_col=["model", "period"])["nse"]
    assert metrics["network", "test"] > 0.6 and len(pd.read_csv(tmp_path / "run/verdicts.csv")) >= 4


def test_inspect_shows_totals_and_does_not_load_torch(hydroke, fulda):
    assert f"{fulda.table['rain']['1981':'1981'].sum():,.0f}" in hydroke("inspect")[1]
    result = run_python("-X", "importtime", "-m", "hydroke_torch", "inspect", "--csv")
    assert " torch" not in result.stderr
    printed = pd.read_csv(io.StringIO(result.stdout), index_col="date")
    assert list(printed) == ["rain", "temperature", "flow"]
    assert printed["flow"].iloc[0] == pytest.approx(143 * 86.4 / 2976.41)


def test_each_command_takes_the_folder_that_another_wrote(hydroke, fulda, tmp_path):
    light = ["--restarts", 1, "--generations", 10, "--no-refine"]
    code, output, _ = hydroke("calibrate", "--model", "gr4j", "--whole-record", "--out", "whole", *light)
    assert code == 0 and "nothing was tested" in output and "Bias" in output
    assert hk.load_study(tmp_path / "whole").metrics["days"].tolist() == [3653 - 365]

    fulda.table.loc["1985":, ["rain", "temperature"]].to_csv(tmp_path / "later.csv")
    assert hydroke("simulate", "whole", "later.csv", "--rain", "-10%", "--out", "dry")[0] == 0
    flows = pd.read_csv(tmp_path / "dry/flows.csv", index_col="date")
    assert (
        flows.index[0] == "1986-01-01"
        and flows["scenario (m3/s)"].mean() < 0.9 * flows["baseline (m3/s)"].mean()
    )
    assert hk.load_study(tmp_path / "dry").changes.loc["rain", "change"] == pytest.approx(-10)

    assert hydroke("calibrate", "--out", "fit", *light)[0] == 0
    assert (
        hydroke(
            "study", "--calibration", "fit", "--seeds", 1, "--epochs", 30, "--controls", 0, "--out", "mlp"
        )[0]
        == 0
    )
    code, output, _ = hydroke("compare", "fit", "mlp", "--out", "both")
    assert code == 0 and "mlp fits better than fit" in output
    assert "would replace" in hydroke("compare", "fit", "mlp", "--out", "fit", "--overwrite")[2]


def test_checkpoints_inside_a_new_run_folder_are_refused_before_the_work(hydroke, tmp_path):
    code, _, errors = hydroke("study", "--out", "r1", "--checkpoints", "r1/ck")
    assert code == 1 and "--checkpoints" in errors and not list(tmp_path.iterdir())


def test_output_survives_an_encoding_that_lacks_our_signs():
    command = [sys.executable, "-m", "hydroke_torch", "inspect"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0 and b"2,976.4 km" in result.stdout
