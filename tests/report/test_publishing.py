"""Material for a paper, and the tables that a result displays as."""

import html
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from conftest import QUICK
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.report import latex
from hydroke_torch.report.paper_tables import for_a_spreadsheet

NAME = "<b>Beck</b> & $5_000$ 100%"


@pytest.fixture(scope="module")
def study(fulda, tmp_path_factory):
    file = tmp_path_factory.mktemp("private_folder") / "river.csv"
    headers = {"rain": "rain (mm)", "temperature": "temperature (C)", "flow": "flow (mm/day)"}
    fulda.table[list(headers)].rename(columns=headers).to_csv(file)
    basin = replace(hk.read_basin(file, area_km2=2976, latitude=50.8), name=NAME)
    options = {
        "laws": True,
        "controls": 0,
        "bounds": {"c3": (0, 400)},
        "hidden": 2,
        "seed": 7,
        "fixed": {"bfi": 0.4},
    }
    return hk.run_study(basin, train="1980:1984", test="1985:1988", **QUICK | options)


@pytest.fixture(scope="module")
def paper(study, tmp_path_factory):
    return study.save_for_paper(tmp_path_factory.mktemp("paper"))


def test_figures_have_editable_text_and_a_journal_s_widths(paper):
    drawings = {path.stem: ElementTree.parse(path).getroot() for path in paper.glob("figures/*.svg")}
    assert sorted(drawings) == [
        *("figure_1_answer", "figure_2_hydrographs", "figure_3_observed_simulated"),
        *("figure_4_scatter_components", "figure_5_scatter_inputs", "figure_6_storms"),
    ]
    assert re.findall(r"^Figure (\d)\. \w", (paper / "captions.txt").read_text("utf-8"), re.M) == list(
        "123456"
    )
    assert sum(path.stat().st_size for path in paper.rglob("*.*")) < 5e6
    assert {round(float(svg.get("width")[:-2]) / 72 * 25.4) for svg in drawings.values()} <= {90, 190}
    assert "Rain added on one day, mm" in "".join(drawings["figure_6_storms"].itertext())
    for name in drawings:
        pdf = (paper / f"figures/{name}.pdf").read_bytes()
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_the_methods_give_the_run_s_settings_and_cite_what_the_bibliography_holds(study, paper):
    methods, bibliography = ((paper / name).read_text("utf-8") for name in ("methods.txt", "references.bib"))
    for setting in (
        "1980-01-01 to 1984-12-31 for training",
        "2 MLP 6-2-1 networks",
        "seed 7",
        "bfi = 0.4",
        "25 gen",
    ):
        assert setting in methods
    for experiment in (
        *(law.replace("_", " ") for law in study.laws.table["law"]),
        "slow store",
        "soil's",
        "snow's",
    ):
        assert experiment in methods
    assert "untrained" not in methods and "L-BFGS" not in methods
    cited = re.findall(r"([A-Z]\w+)(?: and \w+| et al\.)?,? \(?(\d{4})\)", methods)
    assert {name.lower() + year for name, year in cited} == set(re.findall(r"@\w+\{(\w+),", bibliography))


def test_the_table_holds_the_study_s_figures(study, paper):
    table = pd.read_csv(paper / "table.csv", index_col=0)
    nse = study.metrics.query("model == 'network' and period == 'test'")["nse"].item()
    assert table["Network"].iloc[0].startswith(f"{nse:.3f} (")
    bias = study.metrics.query("model == 'network' and period == 'test'")["bias"].item()
    assert float(table.loc["Test bias, %", "Network"]) == pytest.approx(bias, abs=0.05)
    assert table.loc["Evaporation"].tolist() == ["not tested", "holds"]
    assert (paper / "table.tex").read_text("utf-8").count("\\\\\n") == len(table) + 1


def test_the_paper_s_own_tables_hold_what_can_be_worked_out(study, paper):
    days, units = study.series.query("period == 'test'"), study.activations
    skill = pd.read_csv(paper / "table_1_skill.csv", index_col=["Period", "Model"]).loc["Test", "Network"]
    relative = (days["network"] / days["observed"] - 1).abs()
    assert skill["AARE, %"] == round(100 * relative.mean(), 1) and skill["TS50"] == round(
        100 * (relative < 0.5).mean(), 1
    )
    neurons = pd.read_csv(paper / "table_2_neurons.csv", index_col="Neuron")
    training = units[study.series["period"].reindex(units.index) == "train"]
    assert neurons["Mean"].to_dict() == pytest.approx(training.mean().to_dict(), abs=5e-4)
    parameters = pd.read_csv(paper / "table_3_parameters.csv", index_col="Parameter")
    assert parameters["Value"].to_dict() == pytest.approx(study.parameters, rel=1e-3)
    assert parameters.loc["bfi", "Remark"] == "fixed"
    r = pd.read_csv(paper / "table_4_correlations.csv", index_col="Neuron")["Baseflow (QG)"]
    assert r.to_dict() == pytest.approx(units.loc[days.index].corrwith(days["baseflow"]).to_dict(), abs=5e-3)


def test_no_table_has_a_figure_that_the_report_lacks(study, paper, tmp_path):
    page = html.unescape((study.save(tmp_path / "run") / "report.html").read_text("utf-8"))
    in_the_report = set(re.findall(r"\d+\.\d+", re.sub("<[^>]*>", " ", page)))
    for table in paper.glob("table*.tex"):
        figures = set(re.findall(r"\d+\.\d+", table.read_text("utf-8")))
        assert figures and figures <= in_the_report, table.name


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(paper, tmp_path):
    folder = shutil.copytree(paper, tmp_path / "paper")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"],
        cwd=folder,
        capture_output=True,
    )
    assert done.returncode == 0 and (folder / "paper.pdf").exists(), done.stdout[-500:]


def test_a_spreadsheet_gets_negative_figures_as_figures_and_names_as_text():
    cells = ["-1.9", "+1,234", "-13.0 to -8.2", "-0.640 (-1.200 to 0.100)", "–", "-cmd"]
    table = for_a_spreadsheet(pd.DataFrame({"Name": "-7", "Cell": cells}))
    assert table["Cell"].tolist() == [
        -1.9,
        1234,
        "from -13.0 to -8.2",
        "−0.640 (-1.200 to 0.100)",
        "",
        "-cmd",
    ]
    assert table["Name"].eq("-7").all()


@given(st.text("ab &%$#_{}~^\\\n"))
def test_text_stays_text_in_latex(text):
    assert not re.search(r"[&%$#_{}~^\\\n]", re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}", "", latex.text(text)))


def test_nothing_that_is_shared_names_a_folder(study, paper, tmp_path, hydroke):
    run = study.save(tmp_path / "private_folder" / "run")
    assert "river.csv" in (run / "report.html").read_text("utf-8")
    for file in [*run.rglob("*.*"), *paper.rglob("*.*")]:
        assert b"private_folder" not in file.read_bytes(), file.name

    code, _, errors = hydroke("paper", run, "--out", paper)
    assert code and "is not empty" in errors and (paper / "methods.txt").exists()


def test_the_command_writes_a_calibration_s_material(study, tmp_path, hydroke):
    run = study.calibration.save(tmp_path / "run")
    assert hydroke("paper", run, "--out", tmp_path / "paper", "--all-figures", "--show-unit", "m3/s")[0] == 0
    assert len(list(tmp_path.glob("paper/figures/*.pdf"))) == len(list(run.glob("figures/*.png")))
    assert "RMSE, m³/s" in (tmp_path / "paper/table_1_skill.csv").read_text("utf-8")
    assert "AWBM (Boughton, 2004)" in (tmp_path / "paper/methods.txt").read_text("utf-8")


def test_a_result_displays_as_tables_in_which_a_name_stays_text(study):
    for result in (study, study.calibration, study.examination, study.laws):
        shown = result._repr_html_()
        assert "<table" in shown and "<b>Beck" not in shown
    assert "&lt;b&gt;Beck" in study._repr_html_()
