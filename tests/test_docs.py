"""The manual's code runs, and so does that of release 0.1.0."""

import inspect
import re
import tomllib

import build_api_reference
import pytest
from conftest import ROOT

import hydroke_torch as hk


@pytest.mark.parametrize(
    ("page", "result", "folder"),
    [("networks", "found", "mine"), ("reference", "again", "example"), ("models", "study", "bucket")],
)
def test_the_code_of_the_docs_page_runs(page, result, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(encoding="utf-8"), re.S
    ):
        exec(block, names)
    assert (
        names[result].verdicts["storm_mm"].notna().any()
        and (tmp_path / "runs" / folder / "report.html").exists()
    )


@pytest.mark.parametrize(
    ("page", "column", "expected"),
    [("laws", "holds", [True] * 8), ("stores", "present", [True, False, False])],
)
def test_the_code_of_a_page_on_experiments_runs(page, column, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.S)[1], names)
    assert names[page].table[column].tolist() == expected and list(tmp_path.glob("runs/*/report.html"))


def test_the_code_of_the_store_network_s_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, page = {}, (ROOT / "docs/store-network.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert f"with {sum(one.numel() for one in names['network'].parameters())} weights" in page
    assert names["contents"].shape == (len(names["run"].flow), 8)


def test_the_page_on_your_own_network_ends_in_a_comparison(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hydroke_torch.training.seeds.EPOCHS", 25)  # to be quick
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-network.md").read_text("utf-8"), re.S):
        exec(block, names)
    comparison = names["comparison"]
    assert (
        comparison.metrics["model"].tolist() == [*names["runs"], "AWBM"]
        and comparison.metrics["nse"].min() > 0.5
    )
    assert comparison.fitness["laws_tested"].min() == 8
    assert comparison.verdicts.groupby("run")["effect"].count().min() >= 2


def test_the_code_of_the_first_release_runs_as_it_stands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec((ROOT / "tests/data/docs_0.1.0.txt").read_text(encoding="utf-8"), names)
    assert len(names["found"].verdicts) >= 4 and (tmp_path / "hydrographs.pdf").exists()


@pytest.mark.parametrize("name", hk.__all__)
def test_each_public_name_explains_its_arguments_and_has_an_example(name):
    public = getattr(hk, name)
    text = inspect.getdoc(public)
    assert "Example:" in text
    if name != "HydrokeError":
        assert [
            one for one in inspect.signature(public).parameters if not re.search(rf"\b{one}\b[\w, ]*:", text)
        ] == []
    assert inspect.isclass(public) or "Returns:" in text


def test_the_api_reference_is_up_to_date():
    assert build_api_reference.PAGE.read_text(encoding="utf-8") == build_api_reference.page()


def test_every_link_between_pages_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
        return {"", *(re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings)}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}"


def test_the_architecture_page_has_every_part_in_the_order_of_its_imports():
    page, package = (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), ROOT / "hydroke_torch"
    table = re.search(r"\| Part \| Job \|\n.*?\n(.*?)\n\n", page, re.S)[1]
    rows = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()]
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"][
        "contracts"
    ][0]
    assert rows == [layer.split(" | ") for layer in contract["layers"]] and contract["exhaustive"]
    paths = re.findall(r"`(\w+/\w+\.py)`", page)
    assert (
        paths
        and [path for path in paths if not (package / path).exists() and not (ROOT / path).exists()] == []
    )
