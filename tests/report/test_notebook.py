import pytest
from conftest import ROOT


def test_the_tutorial_runs_and_shows_progress_tables_and_figures(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    displayed = []

    class Watching(nbclient.NotebookClient):
        def process_message(self, message, cell, index):
            displayed.append(message["content"].get("data", {}))
            return super().process_message(message, cell, index)

    Watching(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    html = "".join(one.get("text/html", "") for one in displayed)
    assert "<progress" in html and "Water balance" in html
    assert sum("image/png" in one for one in displayed) == 3
    assert (tmp_path / "runs/tutorial/report.html").exists()
