"""The four answers that open a report and that the terminal prints."""

import html
import re
import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import PERIODS, QUICK
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_hex

import hydroke_torch as hk
from hydroke_torch.report import advice, answer
from hydroke_torch.report.methods import Methods
from hydroke_torch.results.settings import Settings


@pytest.fixture(scope="module")
def study(fulda):
    return hk.run_study(fulda, **PERIODS, **QUICK | {"seeds": 3, "laws": True, "model": "awbm,gr4j"})


@pytest.fixture(scope="module")
def page(study, tmp_path_factory):
    text = (study.save(tmp_path_factory.mktemp("runs") / "run") / "report.html").read_text("utf-8")
    return html.unescape(re.sub(r'src="data:[^"]*"', "", text))


def nse(days, model):
    errors, spread = days[model] - days["observed"], days["observed"] - days["observed"].mean()
    return f"{1 - (errors**2).sum() / (spread**2).sum():.3f}"


def test_the_answers_come_first_and_give_figures_that_can_be_worked_out(study, page):
    first_screen, days = page[page.index("<h1>") : page.index("<nav")], study.series.query("period == 'test'")
    fit, neurons, stores, laws = re.findall(r"<li><h3>(.*?)</li>", first_screen)
    assert f"test years is {nse(days, 'network')} " in fit and f"AWBM's {nse(days, 'awbm')}" in fit
    assert f"{nse(days.assign(yesterday=study.series['observed'].shift()), 'yesterday')} for repeating" in fit
    training = study.series.query("period == 'train'")
    best = study.activations.loc[training.index].corrwith(training["baseflow"]).abs().idxmax()
    r = np.corrcoef(study.activations.loc[days.index, best], days["baseflow"])[0, 1]
    assert f"{abs(r):.2f} with baseflow" in neurons
    assert "could not be tested" in stores and "(large storms)" in laws and "AWBM breaks none" in laws
    assert first_screen.count("<img") == 1 and "--network lstm" in re.sub("<.*?>", "", first_screen)
    assert "yardstick" not in page and "marginal" not in first_screen


def test_diagnostics_are_folded_away(page):
    in_sight = re.sub(r"<details>.*?</details>", "", page, flags=re.S)
    for diagnostic in ("five questions", "Convergence", "Correlations on training days"):
        assert diagnostic in page and diagnostic not in in_sight


def test_no_median_correlation_stands_beside_the_shown_seed_s(study, tmp_path):
    verdicts = study.verdicts.assign(r=0.987654, untrained_r_low=0.876543, untrained_r_high=0.976543)
    found = replace(study.examination, findings=replace(study.findings, verdicts=verdicts))
    pages = [
        (one.save(tmp_path / name) / "report.html").read_text("utf-8")
        for name, one in (("own", study), ("other", replace(study, examination=found)))
    ]
    assert pages[0] == pages[1]


def scored(study, network, alone, persistence=0.4):
    metrics = study.metrics.copy()
    metrics.loc[metrics["model"] == "network", "nse"] = network
    metrics.loc[metrics["model"] == "persistence", "nse"] = persistence
    stores = replace(study.stores, models=study.stores.models.assign(nse=alone))
    return replace(study, metrics=metrics, examination=replace(study.examination, stores=stores))


@pytest.mark.parametrize(
    ("scores", "short"),
    [
        ((0.9, 0.8), "It fits well, a day ahead and on weather alone."),
        ((0.9, 0.6), "It forecasts a day ahead well, but simulates the river roughly."),
        ((0.9, -3.0), "It forecasts a day ahead well, but simulates the river poorly."),
        (
            (0.95, 0.2, 0.97),
            "It forecasts a day ahead no better than yesterday's flow, and simulates the river poorly.",
        ),
        ((0.45, 0.2), "It fits poorly, a day ahead and on weather alone."),
        ((0.9, np.nan), "It forecasts a day ahead well."),
    ],
)
def test_a_network_on_past_flow_is_not_said_to_fit_by_its_forecasts_alone(study, scores, short):
    assert answer.fit(scored(study, *scores)).short == short


@given(st.lists(st.tuples(st.sampled_from(range(4)), st.integers(0, 3)), min_size=5, max_size=5))
def test_the_answer_on_the_neurons_claims_only_what_the_probes_found(study, findings):
    words = np.array(["undetermined", "not found", "tracked", "encoded"])[[word for word, _ in findings]]
    beating = np.where(words == "encoded", 3, [seeds for _, seeds in findings])
    verdicts = study.verdicts.assign(probe_verdict=words, seeds_beats_untrained=beating, marginal="")
    found = answer.neurons(
        replace(study.examination, findings=replace(study.findings, verdicts=verdicts)), "AWBM"
    )
    follows = np.isin(words, ["tracked", "encoded"])
    for component, is_followed in zip(verdicts["component"], follows, strict=True):
        assert (component.replace("_", " ") in found.short) == is_followed
    assert ("and more than untrained" in found.short) == ("encoded" in words)
    assert ("clearly beat" in found.text) == (follows & (beating >= 2)).any()


def test_a_network_that_was_never_trained_gets_no_credit(study):
    network = hk.MLP(6, 4, 1, seed=3)
    inputs = (study.inputs - study.inputs.mean()) / study.inputs.std()
    found = hk.examine(network, inputs, study.components[["baseflow"]], controls=19, **PERIODS)
    fit, neurons, stores, laws = (one.short for one in answer.answers(found))
    assert "not scored" in fit and "not tested" in stores and "not checked" in laws
    assert "and more than untrained" not in neurons


def test_the_answer_on_the_fit_tells_a_median_from_one_seed_and_says_when_seeds_differ(study):
    fit = answer.fit(study)
    assert f"median over the seeds is {study.stores.models['nse'].iloc[0]:.3f}" in fit.text
    assert "differ" not in fit.short
    networks = replace(study.networks, seeds=study.seeds.assign(test_nse=[0.9, 0.1, 0.2]))
    fit = answer.fit(replace(study, networks=networks))
    assert "seeds differ" in fit.short and "from 0.100 to 0.900" in fit.text


def test_the_methods_claim_the_paper_s_recipe_only_for_a_run_that_follows_it(study):
    def methods(**options):
        return Methods(replace(study, settings=Settings.of({"paper": True, **options}))).text

    assert "We followed their recipe" in methods(seeds=3)
    changed = methods(hidden=(8, 4), objective="kge")
    assert "We followed" not in changed and "changed these settings: objective and hidden" in changed


def test_the_terminal_prints_the_report_s_answers_on_one_screen(hydroke, fulda, tmp_path):
    table = fulda.table[["rain", "temperature", "flow"]].copy()
    table.loc["1982-06-01":"1982-06-03", "rain"] = np.nan
    table.set_axis(["rain (mm)", "temperature (C)", "flow (mm/day)"], axis=1).to_csv(tmp_path / "river.csv")
    light = ["--restarts", 1, "--generations", 25, "--seeds", 3, "--epochs", 15, "--controls", 19]
    code, output, errors = hydroke("study", "river.csv", "--latitude", 50.8, "--out", "run", *light)
    lines = [part for line in (errors + output).splitlines() for part in textwrap.wrap(line, 100) or [""]]
    assert code == 0 and len(lines) <= 30 and lines[-1].endswith("report.html")
    assert "Missing rain on 3 days" in output and "Thornthwaite" not in output
    words = " ".join(
        html.unescape(re.sub("<[^>]*>", " ", (tmp_path / "run/report.html").read_text("utf-8"))).split()
    )
    answers = [line for line in output.splitlines() if "?" in line]
    assert len(answers) == 4 and all(line in words for line in answers) and "Thornthwaite" in words


def test_the_paper_s_recipe_says_where_it_could_not_be_followed(fulda):
    with_pet = hk.Basin(fulda.table.assign(pet=hk.thornthwaite(fulda.table["temperature"], 50.8)))
    for basin, is_said in ((with_pet, True), (fulda, False)):
        fit = hk.calibrate(basin, paper=True, restarts=1, generations=5, refine=False)
        assert any("--latitude" in note for note in advice.cautions(fit)) == is_said


def test_a_model_keeps_its_colour_whatever_it_stands_beside(study):
    awbm, gr4j = study.calibrations
    results = (study, gr4j, hk.compare(gr4j, study, awbm), hk.check_physics(gr4j))
    seen = [
        (text.get_text(), to_hex(handle.get_color()))
        for result in results
        for figure in hk.figures(result).values()
        for legend in (*figure.legends, *(axes.get_legend() for axes in figure.axes))
        if legend
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
        if text.get_text() in ("Network", "AWBM", "GR4J")
    ]
    colours = pd.DataFrame(seen, columns=["model", "colour"]).drop_duplicates()
    assert len(colours) == colours["model"].nunique() == colours["colour"].nunique() == 3
