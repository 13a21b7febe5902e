"""An output folder is checked first and held by one command, and a finished result is never deleted."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pytest
from conftest import refuse_renames, run_python
from matplotlib.figure import Figure

import hydroke_torch as hk
from hydroke_torch.disk.claiming import claimed_under_runs
from hydroke_torch.disk.staging import staged
from hydroke_torch.run_folder.replacing import claimed_for_a_run, write_run

KILLED_SAVE = """
import os, pathlib, shutil, sys
from hydroke_torch.run_folder.replacing import claimed_for_a_run, write_run

folder, moment = pathlib.Path(sys.argv[1]), sys.argv[2]
rename = pathlib.Path.rename

def write(staging):
    (staging / "new.txt").write_text("new")
    return os._exit(9) if moment == "writing" else {}

if moment == "between the renames":
    pathlib.Path.rename = lambda source, target: os._exit(9) if target == folder else rename(source, target)
with claimed_for_a_run(folder, True):
    if moment == "after the renames":
        shutil.rmtree = lambda *_, **__: os._exit(9)
    write_run(folder, write, True)
"""


@pytest.fixture(scope="module")
def fit(fulda):
    return hk.calibrate(fulda, restarts=1, generations=2, refine=False, extensions=False)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("hydroke_torch.disk.locking.PATIENCE_SECONDS", 0)


@pytest.fixture
def calibrate(hydroke, fit, monkeypatch):
    """The command, with `meanwhile` in place of its long work."""
    monkeypatch.setattr("hydroke_torch.run_folder.saving.try_report", lambda *_: None)

    def run(*options, meanwhile=lambda: None):
        def work(*_, **__):
            meanwhile()
            return fit

        monkeypatch.setattr(hk, "calibrate", work)
        return hydroke("calibrate", *options)

    return run


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def no_work(*_, **__):
    pytest.fail("the work was begun")


def write_list(folder):
    (folder / "basins.csv").write_text("name,files,latitude\na,absent.csv,50\n")
    return folder / "basins.csv"


def test_a_second_batch_into_one_folder_is_refused(tmp_path):
    basins, out, refusals = write_list(tmp_path), tmp_path / "out", []

    def second(*_):
        with pytest.raises(hk.HydrokeError, match="Another command is writing to") as refusal:
            hk.run_batch(basins, out, regional=True)
        refusals.append(refusal)

    hk.run_batch(basins, out, progress=second)
    assert refusals and names(out) == ["batch.json", "pooled.csv", "summary.csv", "summary.html"]


@pytest.mark.parametrize("options", [(), ("--overwrite",)])
def test_two_commands_with_no_out_each_get_a_folder(calibrate, tmp_path, options):
    assert calibrate(*options, meanwhile=lambda: calibrate(*options))[0] == 0
    first, second = names(tmp_path / "runs")
    assert second == f"{first}-2" and all(hk.load_study(f"runs/{one}").parameters for one in (first, second))


def test_many_saves_at_once_neither_collide_nor_sweep_each_other(tmp_path, monkeypatch):
    def save(number):
        with claimed_under_runs("river") as folder:
            write_run(folder, lambda _: {"number": number}, overwrite=False)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(save, range(60)))
    assert len({(folder / "study.json").read_text() for folder in (tmp_path / "runs").iterdir()}) == 60


def test_a_default_name_that_is_taken_during_the_work_gives_way_to_the_next(calibrate, tmp_path):
    calibrate()
    (usual,) = (tmp_path / "runs").iterdir()
    shutil.rmtree(usual)
    assert calibrate(meanwhile=usual.mkdir)[0] == 0 and names(usual) == [] and hk.load_study(f"{usual}-2")


def test_a_second_command_with_the_same_out_is_refused_before_its_work(calibrate, tmp_path):
    second = []
    first = calibrate("--out=run", meanwhile=lambda: second.extend(calibrate("--out=run", meanwhile=no_work)))
    assert (first[0], second[0]) == (0, 1) and "Another command is writing to run" in second[2]
    assert names(tmp_path) == ["run"] and "lock" not in (tmp_path / "run/study.json").read_text()


@pytest.mark.parametrize("intruder", ["thesis.txt", "study.json"])
def test_a_result_whose_folder_was_taken_during_the_work_is_kept(calibrate, fit, tmp_path, intruder):
    def take():
        (tmp_path / "run").mkdir()
        (tmp_path / "run" / intruder).write_text("mine")

    code, _, errors = calibrate("--out=run", meanwhile=take)
    (kept,) = tmp_path.glob("run-kept-*")
    assert code == 1 and str(kept) in errors and hk.load_study(kept).parameters == fit.parameters
    assert (tmp_path / "run" / intruder).read_text() == "mine"


def test_a_refused_rename_is_tried_again(fit, tmp_path, monkeypatch):
    refuse_renames(monkeypatch, 2)
    assert hk.load_study(fit.save(tmp_path / "run", report=False)).parameters == fit.parameters
    assert names(tmp_path) == ["run"]


@pytest.mark.parametrize("can_copy", [True, False])
def test_if_the_rename_fails_for_good_both_results_are_kept(fit, tmp_path, can_copy):
    run = fit.save(tmp_path / "run", report=False)

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        refuse_renames(patch, 1000)
        patch.setattr(shutil, "copytree", shutil.copytree if can_copy else full)
        with pytest.raises(hk.HydrokeError, match="Access is denied") as refusal:
            fit.save(run, overwrite=True, report=False)
        place = str(refusal.value).partition("result is in ")[2].partition(", until")[0]
        with claimed_for_a_run(tmp_path / "other", False):
            assert hk.load_study(place).parameters == hk.load_study(run).parameters
    fit.save(tmp_path / "other", report=False)
    (kept,) = tmp_path.glob("run-kept-*")
    assert names(tmp_path) == ["other", "run", kept.name] and hk.load_study(kept).parameters == fit.parameters


@pytest.mark.parametrize(
    "command",
    [
        "calibrate --out shut/run",
        "study --checkpoints shut/steps",
        "batch basins.csv --regional --out shut/many",
        "batch basins.csv --out shut",
        "paper saved --out shut/paper",
        "report shut/saved",
        "inspect --plot shut/record.png",
    ],
)
def test_a_folder_that_cannot_be_written_is_refused_before_the_work(
    hydroke, fit, tmp_path, monkeypatch, command
):
    write_list(tmp_path)
    shutil.copytree(fit.save("saved", report=False), "shut/saved")
    shut = tmp_path / "shut"

    def refusing(create):  # permissions would not stop root
        def guarded(path, *arguments, **options):
            if Path(path).absolute().is_relative_to(shut) and not os.path.lexists(path):
                raise PermissionError(errno.EACCES, "Permission denied", path)
            return create(path, *arguments, **options)

        return guarded

    monkeypatch.setattr(os, "mkdir", refusing(os.mkdir))
    monkeypatch.setattr(Figure, "savefig", no_work)
    code, _, errors = hydroke(*command.split())
    assert code == 1 and "shut" in errors and "cannot be written: Permission denied" in errors
    assert errors.lstrip().startswith("Error")  # work that was begun would have left its progress bar above
    assert ".partial" not in errors and names(shut) == ["saved"] and not (tmp_path / "runs").exists()


def test_a_mount_point_is_refused_before_the_work(calibrate, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == "disk")
    assert "a new folder within it" in calibrate("--out=disk", meanwhile=no_work)[2]


def test_a_plot_replaces_a_file_only_when_asked(hydroke, tmp_path):
    picture = tmp_path / "record.png"
    picture.write_text("mine")
    code, _, errors = hydroke("inspect", "--plot", picture)
    assert code == 1 and "--overwrite" in errors and picture.read_text() == "mine"
    assert hydroke("inspect", "--plot", picture, "--overwrite")[0] == 0
    assert picture.read_bytes().startswith(b"\x89PNG") and names(tmp_path) == ["record.png"]


@pytest.mark.parametrize(
    ("moment", "holds", "kept"),
    [
        ("writing", "series.csv", 0),
        ("between the renames", "series.csv", 1),
        ("after the renames", "new.txt", 0),
    ],
)
def test_the_next_command_clears_up_after_a_kill_and_loses_nothing(fit, tmp_path, moment, holds, kept):
    run = fit.save(tmp_path / "run", report=False)
    assert run_python("-c", KILLED_SAVE, run, moment).returncode == 9 and list(tmp_path.glob(".*"))
    fit.save(tmp_path / "other", report=False)
    assert not list(tmp_path.glob(".*")) and (run / holds).is_file()
    assert len(list(tmp_path.glob("run-kept-*/new.txt"))) == kept


def test_a_sweep_spares_a_live_writer_and_the_user_s_own_folders(fit, tmp_path):
    run = fit.save(tmp_path / "run", report=False)
    dead, mine = run / ".report.0123abcd.partial", tmp_path / ".thesis.partial"
    dead.mkdir(), mine.mkdir()
    with staged(tmp_path / "busy") as live:
        fit.save(run, overwrite=True, report=False)
        assert live.is_dir() and mine.is_dir() and not dead.exists()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_disk_without_flock_is_locked_too(fit, tmp_path, monkeypatch, code):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    with pytest.warns(UserWarning, match="flock") if code == errno.ENOSYS else nullcontext():
        with (
            claimed_for_a_run(tmp_path / "run", False),
            pytest.raises(hk.HydrokeError, match="Another command"),
        ):
            fit.save(tmp_path / "run", report=False)
        fit.save(tmp_path / "run", report=False)
    assert names(tmp_path) == ["run"]
