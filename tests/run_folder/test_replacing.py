import pytest

import hydroke_torch as hk
from hydroke_torch.run_folder.replacing import claimed_for_a_run, write_run


def save(folder, write, overwrite):
    with claimed_for_a_run(folder, overwrite):
        write_run(folder, write, overwrite)
    return folder


def writer(text, name="result.txt"):
    def write(folder):
        (folder / name).write_text(text)
        return {}

    return write


def test_an_earlier_run_is_replaced_only_when_asked_and_added_files_survive(tmp_path):
    run = save(tmp_path / "run", writer("old", "stale.txt"), overwrite=False)
    (run / "mine.txt").write_text("notes")
    with pytest.raises(hk.HydrokeError, match="earlier run"):
        save(run, writer("new"), overwrite=False)
    with pytest.raises(hk.HydrokeError, match="mine.txt"):
        save(run, writer("new", "mine.txt"), overwrite=True)
    save(run, writer("new"), overwrite=True)
    assert {path.name: path.read_text() for path in run.glob("*.txt")} == {
        "mine.txt": "notes",
        "result.txt": "new",
    }
    (kept,) = set(tmp_path.iterdir()) - {run}
    assert (kept / "mine.txt").read_text() == "new"


def test_someones_files_are_never_replaced(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for target in (tmp_path, tmp_path / "thesis.txt", tmp_path / "thesis.txt" / "run"):
        with pytest.raises(hk.HydrokeError):
            save(target, writer("new"), overwrite=True)
    assert (tmp_path / "thesis.txt").read_text() == "years of work"


def test_someone_elses_study_json_is_not_taken_for_a_damaged_run(tmp_path):
    (tmp_path / "study.json").write_text('{"participants": 12}')
    with pytest.raises(hk.HydrokeError, match="not a run"):
        save(tmp_path, writer("new"), overwrite=True)


def test_an_interrupted_write_leaves_the_earlier_run(tmp_path):
    def interrupted(folder):
        writer("half")(folder)
        raise KeyboardInterrupt

    run = save(tmp_path / "run", writer("old"), overwrite=False)
    with pytest.raises(KeyboardInterrupt):
        save(run, interrupted, overwrite=True)
    assert list(tmp_path.iterdir()) == [run] and (run / "result.txt").read_text() == "old"
