from dataclasses import replace

from conftest import PERIODS, QUICK, edited

import hydroke_torch as hk


def test_the_report_stays_short_with_256_units(quick_study, tmp_path):
    inputs, flow = quick_study.inputs, quick_study.series["observed"]
    found = hk.examine(
        hk.MLP(6, 256, 1), inputs, quick_study.components[["baseflow"]], observed=flow, controls=19, **PERIODS
    )
    page = (found.save(tmp_path / "run") / "report.html").read_text()
    assert len(found.correlations) == 256 and page.count("<tr>") < 90
    assert max(figure.get_figheight() for figure in hk.figures(found).values()) < 8


def test_a_river_that_is_dry_throughout_the_test_gets_a_report(fulda, tmp_path):
    dried = edited(replace(fulda, accept="steps"), "flow", slice("1985", None), lambda flow: 0.0)
    study = hk.run_study(dried, **QUICK, **PERIODS)
    page = (study.save(tmp_path / "run") / "report.html").read_text(encoding="utf-8")
    assert "That cannot be judged." in page and page.count("data:image/png") == len(hk.figures(study))
