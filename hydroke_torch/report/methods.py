"""A methods paragraph from a run's own settings, and the works that it cites."""

from importlib.resources import files
from typing import Any

from hydroke_torch.laws import experiments
from hydroke_torch.laws.climate_response import RECORD
from hydroke_torch.report import tables
from hydroke_torch.report.page import made_with
from hydroke_torch.report.style import listed
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study
from hydroke_torch.stores.rules import CLEAR_SNOW, FLOORS, LEAST_LATE_SHARE
from hydroke_torch.training.regional_lstm import STEPS_AN_EPOCH

CITATIONS = {
    "vidyarthi2023": "Vidyarthi and Jain, 2023",
    "boughton2004": "Boughton, 2004",
    "perrin2003": "Perrin et al., 2003",
    "seibert2012": "Seibert and Vis, 2012",
    "thornthwaite1948": "Thornthwaite, 1948",
    "marquardt1963": "Marquardt, 1963",
    "kingma2015": "Kingma and Ba, 2015",
    "hochreiter1997": "Hochreiter and Schmidhuber, 1997",
    "cho2014": "Cho et al., 2014",
    "nash1970": "Nash and Sutcliffe, 1970",
    "gupta2009": "Gupta et al., 2009",
    "reichert2024": "Reichert et al., 2024",
}
_SOURCES = {
    "awbm": "boughton2004",
    "gr4j": "perrin2003",
    "hbv": "seibert2012",
    "lstm": "hochreiter1997",
    "gru": "cho2014",
}
_OBJECTIVES = {
    "sse": "the sum of squared errors",
    "nse": "the Nash-Sutcliffe efficiency",
    "kge": "the Kling-Gupta efficiency",
    "sqrt_sse": "the sum of squared errors of the square root of flow",
}
_VARIABLES = {"et": "evaporative demand", "pet": "potential evaporation", "flow": "past flow"}


class Methods:
    """`text` is the paragraph, and `bibtex` holds each work that it cites."""

    def __init__(self, run: Any) -> None:
        self.cited: list[str] = []
        sentences = [
            f"The analysis was made with {made_with(run)}, which builds on {self._cite('vidyarthi2023', True)}."
        ]
        if run.kind in ("Study", "Examination") and "saved_verdict" in run.verdicts:
            sentences.append(
                "[That release had no store experiments, so no store counts as learned. Run it again.]"
            )
        if run.kind in ("Study", "Calibration"):
            sentences += self._record(run)
            sentences += [sentence for one in run.calibrations for sentence in self._calibration(one)]
        if run.kind == "Study":
            if len(run.calibrations) > 1:
                sentences.append(
                    f"Components are those of {run.calibration.model.title}, unless another model is named."
                )
            sentences += self._networks(run)
        if run.kind in ("Study", "Calibration") and len(run.metrics):
            resampled = run.metrics["nse_low"].notna().all() if "nse_low" in run.metrics else False
            sentences.append(
                f"Skill is given as the Nash-Sutcliffe efficiency {self._cite('nash1970')} and the Kling-Gupta efficiency "
                f"{self._cite('gupta2009')}{', with 90% intervals from resampling whole years' * bool(resampled)}."
            )
        if run.kind in ("Study", "Examination"):
            found = getattr(run, "examination", run)
            sentences += _stores(found.stores) if found.stores else []
            sentences += self._verdict(found) + (self._laws(found.laws) if found.laws else [])
        if run.kind == "Stores":
            sentences += _stores(run)
        if run.kind == "Physics":
            sentences += self._laws(run)
        if run.kind == "Simulation":
            sentences += [
                f"The calibrated {run.title} model was run with {run.scenario}.",
                run.headline,
                *run.notes[:2],
            ]
        if run.kind == "Comparison":
            sentences.append(
                f"The runs were scored on the {len(run.series):,} test days that they share. Each difference has a 90% "
                "interval from resampling whole years, with the same draws for both models."
            )
        self.text = " ".join(sentences)

    @property
    def bibtex(self) -> str:
        entries = (
            files(__package__).joinpath("references.bib").read_text(encoding="utf-8").strip().split("\n\n")
        )
        return "".join(f"{entry}\n\n" for entry in entries if any(f"{{{key}," in entry for key in self.cited))

    def _cite(self, key: str | None, in_text: bool = False) -> str:
        if key is None:
            return ""
        self.cited.append(key)
        authors, year = CITATIONS[key].rsplit(", ", 1)
        return f"{authors} ({year})" if in_text else f"({authors}, {year})"

    def _record(self, run: Study | Calibration) -> list[str]:
        rule, area = run.calibrations[0].rule, run.basin.area_km2
        periods = [
            f"{_dates(period)} for {use}"
            for period, use in ((run.train, "training"), (run.test, "testing"))
            if period
        ]
        evaporation = "Evaporative demand was the record's own potential evaporation."
        if rule.heat_index is not None:
            evaporation = (
                f"Potential evaporation was derived from temperature {self._cite('thornthwaite1948')}, and halved on days "
                "with more than 2.5 mm of rain."
            )
        return [
            f"We used the daily record of {run.basin.name}{f' ({tables.area(area)} km²)' if area else ''}, with "
            f"{listed(periods)}, after {rule.warmup_days} days of warm-up."
            + " No period was held out."
            * (run.test is None),
            evaporation,
        ]

    def _calibration(self, fit: Calibration) -> list[str]:
        settings, named = (
            fit.settings,
            f"{fit.model.title} {self._cite(_SOURCES.get(fit.model.name))}".strip(),
        )
        added = {
            "delay": "a delay",
            "melt_factor": "a degree-day snow store",
            "et_factor": "a factor on evaporation",
        }
        extras = [words for name, words in added.items() if name in fit.parameters]
        named += f", with {listed(extras)}," if extras else ""
        if fit.fit.history is None:
            return [f"{named} was run with fixed parameters."]
        polish = " and refined by L-BFGS-B" * bool(settings.refine and fit.model.torch_flow)
        runs = f"best of {settings.restarts} runs" if settings.restarts > 1 else "one run"
        sentence = (
            f"{named} was calibrated on {_OBJECTIVES[settings.objective]} by a genetic algorithm (pygad; "
            f"{runs} of up to {settings.generations} generations, seed {settings.seed}){polish}."
        )
        if fit.model.name == "hbv":
            sentence += " Unlike theirs, our HBV applies k1 to what k0 has left in the upper zone."
        held = [f"{name} = {value:g}" for name, value in settings.fixed.items()]
        held += [f"{low:g} ≤ {name} ≤ {high:g}" for name, (low, high) in settings.bounds.items()]
        return [sentence, f"We imposed {listed(held)}."] if held else [sentence]

    def _networks(self, study: Study) -> list[str]:
        settings, scaling, seeds = study.settings, study.networks.forecaster.scaling, study.seeds
        inputs = []
        for column in dict.fromkeys(column for column, _ in scaling.lags):
            days = sum(name == column for name, _ in scaling.lags)
            inputs.append(_VARIABLES.get(column, column) + f" ({days} days)" * (days > 1))
        powers = [f"{name} raised to the power {power:g}" for name, power in scaling.powers.items()]
        if seeds["optimizer"].iloc[0] == "lm":
            optimizer = (
                f"Levenberg-Marquardt {self._cite('marquardt1963')}"
                + " with Bayesian regularisation" * settings.recipe.regularised
            )
        elif settings.regional:
            optimizer = f"Adam {self._cite('kingma2015')} with weight decay, dropout and one cycle of the learning rate"
        else:
            optimizer = f"Adam {self._cite('kingma2015')}, stopping on the last 15% of the training days"
        design = self._cite(_SOURCES.get(settings.network)) or f"({settings.activation} units)"
        epochs = " to ".join(dict.fromkeys(map(str, seeds["epochs"].agg(["min", "max"]))))
        sentences = [
            f"We trained {len(seeds)} {study.design} network{'s' * (len(seeds) > 1)} {design} on {listed(inputs)} "
            f"by {optimizer}, for {epochs} epochs{f' of {STEPS_AN_EPOCH} steps' * settings.regional} (seed {settings.seed}).",
            study.networks.region
            or f"Inputs and flow were standardised on the training days{', with ' + listed(powers) if powers else ''}.",
        ]
        if study.networks.size_search is not None:
            sentences.append(
                f"The hidden size was chosen from {listed(map(str, settings.try_hidden))} within the training period."
            )
        if len(seeds) > 1:
            sentences.append("We scored the network nearest the networks' median prediction.")
        return sentences

    def _verdict(self, found: Examination) -> list[str]:
        findings = found.findings
        controls = (
            f", and against up to {findings.control_count} untrained networks of each of two kinds"
            * bool(findings.control_count)
        )
        sentences = [
            "Each component was read from the hidden units by ridge regression, fitted on training days and scored on test "
            f"days, and tested against the same season of other years{controls}."
        ]
        if found.stores:
            sentences.append(
                "A store counts as learned if it is present in most of the networks. That describes their behaviour, and "
                "is no evidence of the river's own stores."
            )
        encoded = "encoded if the units beat the untrained networks and the forecast, " * bool(
            findings.control_count
        )
        sentences.append(
            f"A component that is not learned is {encoded}tracked if the units only follow it, and otherwise not found."
        )
        return sentences

    def _laws(self, laws: Physics) -> list[str]:
        parts = []
        tested = set(laws.table.dropna(subset="holds")["law"])
        if {"causality", "water_budget"} <= tested:
            parts.append("looked for a change in the flow before an added storm")
            parts.append("set the flow of the test years against their rain and evaporation")
        if len(laws.storms):
            sizes = listed(f"{size:.0f}" for size in laws.storms["added_rain"].unique())
            parts.append(
                f"added storms of {sizes} mm on {laws.storms['date'].nunique()} days from {_dates(laws.test)}, "
                f"one at a time, and summed their effect over {experiments.EFFECT_DAYS} days"
            )
        if len(laws.recessions):
            parts.append(f"stopped the rain for {experiments.DROUGHT_DAYS} days in late summer")
        if "warmth" in tested:
            parts.append(f"warmed rainless, snow-free weeks by {experiments.WEEK_WARMING:.0f} °C")
        tried = (
            laws.climate[laws.climate["model"] != RECORD].groupby("scenario", sort=False)["change"].count()
        )
        if tried.any():
            parts.append(
                f"changed the climate ({listed(tried.index[tried > 0])}), as far as each model responds"
            )
        if not parts:
            return []
        own = " The network ran on its own forecasts." * bool(laws.models["on_own_forecasts"].any())
        untested = laws.table.groupby("model")["holds"].count().get("network") == 0
        own += " None of this could be tested on the network." * bool(untested)
        return [
            f"After {self._cite('reichert2024', True)}, we {'; '.join(parts)}.",
            f"A law was taken to hold if it was broken in under 5% of the trials.{own}",
        ]


def _stores(stores: Stores) -> list[str]:
    """Only the experiments that were run."""
    trials = stores.table.groupby("store")["trials"].max()
    fit = (
        ""
        if stores.least_nse is None
        else f" its test NSE on weather alone was below {stores.least_nse}, or if"
    )
    gate = (
        f"A model was not tested if{fit} the flow added by a storm lay outside -5% to 105% of it "
        "in over a tenth of the trials."
    )
    if stores.models["on_own_forecasts"].any():
        gate += " The network ran on its own forecasts, and was not tested for a soil."
    if not trials.any():
        return ["No model could be tested for stores.", gate]
    effects = {
        "slow": f"The slow store's effect is the flow that it adds on days 21 to 80, "
        f"of which {LEAST_LATE_SHARE:.0%} must come after day 35",
        "soil": "The soil's effect is the flow that a second such storm adds from day 21, less what it adds without the first",
        "snow": "The snow's effect is the flow that it adds over 110 days if spring follows 20 cold days, "
        f"less that if the cold goes on; under {CLEAR_SNOW * FLOORS['snow']:.1%} of the storm, it must be half of the latter",
    }
    tested = [store for store in effects if trials[store]]
    floors = listed(f"{FLOORS[store]:.0%}" for store in tested)
    return [
        f"A storm of {stores.storm_mm:.0f} mm over five days, a usual year's wettest, was added on test "
        f"days from {_dates(stores.test)}, with all later rain removed.",
        *(f"{effects[store]} ({trials[store]} trials)." for store in tested),
        f"A store is present if its mean effect reaches {floors} of the storm{', in that order' if len(tested) > 1 else ''}, "
        "and the 5% bound from resampling years reaches half of that.",
        gate,
    ]


def _dates(period: object) -> str:
    return str(period).replace(":", " to ")
