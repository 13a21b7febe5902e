"""A methods paragraph from a run's own settings, and the works that it cites."""

from collections import Counter
from importlib.resources import files

from hydroke_torch.experiments.network_caller import STRIDE_TOLERANCE
from hydroke_torch.laws import experiments
from hydroke_torch.laws.climate_response import RECORD
from hydroke_torch.networks.forecaster import Scaling
from hydroke_torch.networks.inputs import SEASON
from hydroke_torch.networks.recipe import WINDOW_DAYS
from hydroke_torch.report import regional, simulation, tables
from hydroke_torch.report.captions import linear_inputs
from hydroke_torch.report.law_section import law_names
from hydroke_torch.report.page import made_with
from hydroke_torch.report.store_section import untested
from hydroke_torch.report.style import dates, listed
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.description import NetworkDescription
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Judged, Modelled, examination_in, metrics_of
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.settings import CalibrationSettings, Settings
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study
from hydroke_torch.stores.rules import CLEAR_SNOW, FLOORS, LEAST_LATE_SHARE
from hydroke_torch.training.regional import STEPS_AN_EPOCH
from hydroke_torch.training.train import LEARNING_RATE
from hydroke_torch.verdict.rules import BUILT_IN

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
_VARIABLES = {
    "et": "evaporative demand",
    "pet": "potential evaporation",
    "flow": "past flow",
    SEASON[0]: "the season",
}
_ADDED = {
    "delay": "a delay",
    "melt_factor": "a degree-day snow store",
    "et_factor": "a factor on evaporation",
}
_ON_OWN_FORECASTS = "In the experiments, the network was fed its own forecasts in place of past flow."
_OF_THE_RECIPE = (
    *("model", "classic", "objective", "fixed", "bounds", "hidden", "try_hidden", "activation"),
    *("rain_lags", "flow_lags", "extra_inputs", "optimizer", "epochs"),
)


class Methods:
    """A result's methods: `text` is the paragraph, and `bibtex` holds each work that it cites."""

    def __init__(self, run: Result) -> None:
        self.cited: list[str] = []
        source = self._cite("vidyarthi2023", in_text=True)
        sentences = [f"The analysis was made with {made_with(run)}, which builds on {source}."]
        if isinstance(run, Study | Examination) and "saved_verdict" in run.verdicts:
            sentences.append(
                "[That release had no store experiments, so no store counts as learned. Run it again.]"
            )
        if isinstance(run, Study | Calibration) and run.settings.paper:
            sentences.append(_on_the_recipe(run.settings))
        match run:
            case Study():
                sentences += self._record(run) + self._models(run) + self._networks(run) + self._skill(run)
                sentences += self._examination(run.examination) + _neurons(run)
            case Calibration():
                sentences += self._record(run) + self._calibration(run) + self._skill(run)
            case Examination():
                sentences += self._record(run) + self._models(run) if run.calibrations else []
                sentences += _examined(run) + self._skill(run) + self._examination(run) + _neurons(run)
            case Stores():
                sentences += _stores(run)
            case Physics():
                sentences += self._laws(run)
            case Simulation():
                sentences.append(f"We ran {simulation.titles(run)}, as fitted, with {run.scenario}.")
                sentences += [run.headline, *run.notes[: len(run.sides)]]
            case Regional():
                sentences += self._regional(run)
            case Comparison():
                sentences.append(
                    f"The runs were scored on the {len(run.series):,} test days that they share. Each difference has a "
                    "90% interval from resampling whole years, with the same draws for both models."
                )
        self.text = " ".join(dict.fromkeys(sentences))

    @property
    def bibtex(self) -> str:
        bibliography = files(__package__).joinpath("references.bib").read_text(encoding="utf-8")
        entries = bibliography.strip().split("\n\n")
        return "".join(f"{entry}\n\n" for entry in entries if any(f"{{{key}," in entry for key in self.cited))

    def _cite(self, key: str | None, in_text: bool = False) -> str:
        if key is None:
            return ""
        self.cited.append(key)
        authors, year = CITATIONS[key].rsplit(", ", 1)
        return f"{authors} ({year})" if in_text else f"({authors}, {year})"

    def _record(self, run: Modelled) -> list[str]:
        rule, area = run.calibrations[0].rule, run.basin.area_km2
        uses = {"training": run.train, "testing": run.test}
        periods = [f"{dates(period)} for {use}" for use, period in uses.items() if period]
        evaporation = "Evaporative demand was the record's own potential evaporation."
        if rule.heat_index is not None:
            evaporation = (
                f"Potential evaporation was derived from temperature {self._cite('thornthwaite1948')}, and halved on days "
                "with more than 2.5 mm of rain."
            )
        name = f"{run.basin.name} ({tables.area(area)} km²)" if area else run.basin.name
        record = f"We used the daily record of {name}, with {listed(periods)}, after {rule.warmup_days} days of warm-up."
        if run.test is None:
            record += " No period was held out."
        return [record, evaporation]

    def _models(self, run: Study | Examination) -> list[str]:
        sentences = []
        for one in run.calibrations:
            sentences += self._calibration(one)
            if one.train and one.train != run.train and one.fit.history is not None:
                sentences.append(f"It was fitted on {dates(one.train)}.")
        if len(run.calibrations) > 1:
            yardstick = run.calibrations[0].model.title
            sentences.append(f"Components are those of {yardstick}, unless another model is named.")
        return sentences

    def _calibration(self, fit: Calibration) -> list[str]:
        settings = fit.settings
        named = f"{fit.model.title} {self._cite(_SOURCES.get(fit.model.name))}".strip()
        extras = [words for name, words in _ADDED.items() if name in fit.parameters]
        named += f", with {listed(extras)}," if extras else ""
        if fit.fit.history is None:
            return [f"{named} was run with fixed parameters."]
        polish = " and refined by L-BFGS-B" if settings.refine and fit.model.torch_flow else ""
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
        inputs = _inputs(scaling)
        central = ["We scored the network nearest the networks' median prediction."] if len(seeds) > 1 else []
        if settings.recipe.is_made_of_stores:
            fitted = (
                study.networks.region
                or f"It took {seeds['epochs'].max()} steps on the whole training record."
            )
            return [self._store_networks(settings, inputs), fitted, *study.networks.catch_notes, *central]
        powers = [f"{name} raised to the power {power:g}" for name, power in scaling.powers.items()]
        if seeds["optimizer"].iloc[0] == "lm":
            optimizer = f"Levenberg-Marquardt {self._cite('marquardt1963')}"
            if settings.recipe.regularised:
                optimizer += " with Bayesian regularisation"
        elif settings.regional:
            optimizer = f"Adam {self._cite('kingma2015')} with weight decay, dropout and one cycle of the learning rate"
        else:
            optimizer = (
                f"Adam {self._cite('kingma2015')} on the squared error, keeping the weights that did best on the last "
                "15% of the training days"
            )
        networks = "networks" if len(seeds) > 1 else "network"
        if own := study.examination.description:
            design = f"{networks} ({own.design})"
            inputs += f", in random windows of {settings.window or WINDOW_DAYS} days,"
            optimizer += f", from a learning rate of {settings.learning_rate or LEARNING_RATE:g}"
        else:
            source = self._cite(_SOURCES.get(settings.network)) or f"({settings.activation} units)"
            design = f"{study.design} {networks} {source}"
        fewest, most = seeds["epochs"].agg(["min", "max"])
        epochs = f"{most} epochs" if fewest == most else f"{fewest} to {most} epochs"
        if settings.regional:
            epochs += f" of {STEPS_AN_EPOCH} steps"
        transformed = f", with {listed(powers)}" if powers else ""
        scaled = f"Inputs and flow were standardised on the training days{transformed}."
        sentences = [
            f"We trained {len(seeds)} {design} on {inputs} "
            f"by {optimizer}, for {epochs} (seed {settings.seed}).",
            study.networks.region or (scaled if settings.scaled else "Inputs and flow were not scaled."),
        ]
        if study.networks.size_search is not None:
            sentences.append(
                f"The hidden size was chosen from {listed(map(str, settings.try_hidden))} within the training period."
            )
        return sentences + central

    def _store_networks(self, settings: Settings, inputs: str) -> str:
        soil, routing = settings.hidden
        return (
            f"We trained {settings.seeds} store network{'s' if settings.seeds > 1 else ''} on {inputs}, unscaled (seed "
            f"{settings.seed}). Each neuron is a bucket {self._cite('boughton2004')}, with {soil} for the soil and {routing} "
            f"for the routing, and water is conserved. Adam {self._cite('kingma2015')} minimised the squared errors of flow "
            f"and of its root, with a penalty on the weights{', and weight decay in the MLP' if settings.regional else ''}."
        )

    def _regional(self, run: Regional) -> list[str]:
        settings, inputs = run.settings, _inputs(run.networks.scaling)
        if settings.recipe.is_made_of_stores:
            networks = self._store_networks(settings, inputs)
        else:
            networks = (
                f"We trained {settings.seeds} LSTM{'s' if settings.seeds > 1 else ''} {self._cite('hochreiter1997')} of "
                f"{settings.hidden[0]} cells on {inputs}, by Adam {self._cite('kingma2015')} (seed {settings.seed})."
            )
        tested = f"from {dates(settings.test)}" if settings.test else "on each basin's later years"
        scoring = (
            f"They were trained from {dates(run.train)}, and their mean flow was scored {tested} by the Nash-Sutcliffe "
            f"efficiency {self._cite('nash1970')}."
        )
        return [networks, run.description, scoring, *regional.findings(run)]

    def _skill(self, run: Modelled) -> list[str]:
        metrics = metrics_of(run)
        if metrics.empty:
            return []
        resampled = "nse_low" in metrics and metrics["nse_low"].notna().all()
        intervals = ", with 90% intervals from resampling whole years" if resampled else ""
        sentences = [
            f"Skill is given as the Nash-Sutcliffe efficiency {self._cite('nash1970')} and the Kling-Gupta efficiency "
            f"{self._cite('gupta2009')}{intervals}, and as the correlation, the bias, the root mean square error, the mean "
            "relative error and the share of days within each relative error."
        ]
        if not isinstance(run, Calibration):
            linear = (
                f" and a linear regression on {linear_inputs(run.settings)}" if isinstance(run, Study) else ""
            )
            sentences.append(f"The network was set against yesterday's flow{linear}.")
        return sentences

    def _examination(self, found: Examination) -> list[str]:
        controls = encoded = ""
        if count := found.findings.control_count:
            controls = f", and against up to {count} untrained networks of each of two kinds"
            encoded = "encoded if the units beat the untrained networks and the forecast, "
        own, has_units = found.description, len(found.correlations) > 0
        has_experiments = found.verdicts["effect"].notna().any() or bool(
            found.laws and len(found.laws.storms)
        )
        sentences = [_how_it_ran(own, has_experiments), own.units_note] if own else []
        if found.stores:
            sentences += [*_stores(found.stores), *(own.cautions if own else ())]
        if has_units:
            sentences.append(
                "Each component was read from the hidden units by ridge regression, fitted on training days and scored on "
                f"test days, and tested against the same season of other years{controls}."
            )
        is_built_in = found.verdicts["verdict"].eq(BUILT_IN).any()
        if is_built_in:
            sentences.append("The networks' stores are built in, and are no evidence of the river's own.")
        elif found.stores:
            who = "most of the networks" if found.stores.table["seeds"].iloc[0] > 1 else "the network"
            sentences.append(
                f"A store counts as learned if it is present in {who}. That describes a behaviour, and is no "
                "evidence of the river's own stores."
            )
        others = "Any other component" if is_built_in else "A component that is not learned"
        if has_units:
            sentences.append(
                f"{others} is {encoded}tracked if the units {'only ' if encoded else ''}follow it, and otherwise not found."
            )
        return sentences + self._laws(found.laws) if found.laws else sentences

    def _laws(self, laws: Physics) -> list[str]:
        parts = []
        tested = set(laws.table.dropna(subset="holds")["law"])
        if "causality" in tested:
            parts.append("looked for a change in the flow before an added storm (causality)")
        if "water_budget" in tested:
            parts.append("set the flow of the test years against their rain and evaporation (water budget)")
        if len(laws.storms):
            sizes = listed(f"{size:.0f}" for size in laws.storms["added_rain"].unique())
            parts.append(
                f"added storms of {sizes} mm on {laws.storms['date'].nunique()} days from {dates(laws.test)}, "
                f"one at a time, and summed their effect over {experiments.EFFECT_DAYS} days "
                "(monotonicity, water balance and large storms)"
            )
        if len(laws.recessions):
            parts.append(f"stopped the rain for {experiments.DROUGHT_DAYS} days in late summer (recession)")
        if "evaporation" in tested:
            parts.append("raised potential evaporation by 10% (evaporation)")
        if "warmth" in tested:
            parts.append(f"warmed rainless, snow-free weeks by {experiments.WEEK_WARMING:.0f} °C (warmth)")
        of_models = laws.climate[laws.climate["model"] != RECORD]
        tried = of_models.groupby("scenario", sort=False)["change"].count()
        if tried.any():
            parts.append(
                f"changed the climate ({listed(tried.index[tried > 0])}), as far as each model responds"
            )
        if not parts:
            return []
        sentences = [
            f"To test the laws of water, after {self._cite('reichert2024', in_text=True)}, we {'; '.join(parts)}.",
            "A law was taken to hold if it was broken in under 5% of the trials.",
        ]
        if laws.models["on_own_forecasts"].any():
            sentences.append(_ON_OWN_FORECASTS)
        own = laws.table[laws.table["model"] == "network"]
        left_out = own["law"][own["holds"].isna()]
        if len(left_out):
            names = listed(map(law_names, left_out), "or") if len(left_out) < len(own) else "any of these"
            sentences.append(f"The network could not be tested for {names}.")
        return sentences


def _examined(found: Examination) -> list[str]:
    """A network that was trained elsewhere."""
    own = found.description
    if own is None:
        return []
    count = found.verdicts["seeds"].max() if found.seeds is None else len(found.seeds)
    networks = f"{count} seeds of a trained network" if count > 1 else "a trained network"
    inputs = (
        f", whose inputs are {listed(_VARIABLES.get(name, name) for name in own.inputs)}"
        if own.inputs
        else ""
    )
    sentences = [f"We examined {networks} ({own.design}){inputs}."]
    if not found.calibrations:
        sentences.append(f"It was trained on {dates(found.train)}, and tested on {dates(found.test)}.")
    if found.metrics is not None:
        days = found.metrics.groupby("period")["days"].first()
        sentences.append(f"It was scored on {days['train']:,} training and {days['test']:,} test days.")
    is_one_of_several = count > 1 and found.metrics is not None
    return [*sentences, "We scored the first seed."] if is_one_of_several else sentences


def _neurons(run: Judged) -> list[str]:
    """What else was done with the hidden units, beside the tests that give the verdicts."""
    found = examination_in(run)
    if found.correlations.empty:
        return []
    sentences = ["Each unit was correlated with each component on test days."]
    if len(others := found.findings.yardsticks["yardstick"].unique()):
        sentences.append(f"The tests were repeated with other estimates of the components: {listed(others)}.")
    if isinstance(run, Study) and run.measured:
        sentences.append(
            f"They were also made against measured series: {listed(run.measured.verdicts['component'])}."
        )
    if found.findings.roles is not None:
        sentences.append(
            "A unit's role is the part of the hydrograph that suffers most when it is held at its mean."
        )
    if found.sensitivities is not None:
        sentences.append("Its response to each input was found by central differences on training days.")
    if found.findings.carriers is not None:
        sentences.append(
            "Each store's effect was split among the units by their weights in the linear read-out."
        )
    return sentences


def _how_it_ran(own: NetworkDescription, has_experiments: bool) -> str:
    if not own.window:
        return "The network was run on the whole record at once."
    sentence = f"Each day's flow came from the window of {own.window} days that ends on it."
    if has_experiments:
        sentence += (
            " In the experiments, one longer run stood for several days wherever a sample showed that it gave the "
            f"windows' flow, with a typical error under {STRIDE_TOLERANCE:.1%}."
        )
    return sentence


def _inputs(scaling: Scaling) -> str:
    days_of = Counter(_VARIABLES.get(column, column) for column, _ in scaling.lags if column != SEASON[1])
    return listed(f"{variable} ({days} days)" if days > 1 else variable for variable, days in days_of.items())


def _stores(stores: Stores) -> list[str]:
    """Sentences on the store experiments that were run."""
    trials = stores.table.groupby("store")["trials"].max()
    fit = ""
    if stores.least_nse is not None:
        fit = f" its test NSE on weather alone was below {stores.least_nse}, or if"
    gate = (
        f"A model was not tested if{fit} the flow added by a storm lay outside -5% to 105% of it "
        "in over a tenth of the trials."
    )
    fed = [_ON_OWN_FORECASTS] if stores.models["on_own_forecasts"].any() else []
    effects = {
        "slow": f"The slow store's effect is the flow that it adds on days 21 to 80, "
        f"of which {LEAST_LATE_SHARE:.0%} must come after day 35",
        "soil": "The soil's effect is the flow that a second such storm adds from day 21, less what it adds without the first",
        "snow": "The snow's effect is the flow that it adds over 110 days if spring follows 20 cold days, "
        f"less that if the cold goes on; under {CLEAR_SNOW * FLOORS['snow']:.1%} of the storm, it must be half of the latter",
    }
    floors = listed(f"{FLOORS[store]:.0%}" for store in effects)
    return [
        f"In the store experiments, a storm of {stores.storm_mm:.0f} mm over five days, a usual year's wettest, was "
        f"added on test days from {dates(stores.test)}, with all later rain removed.",
        *(
            f"{effect} ({f'{trials[store]} trials' if trials[store] else 'no model could be tested'})."
            for store, effect in effects.items()
        ),
        f"A store is present if its mean effect reaches {floors} of the storm, in that order, "
        "and the 5% bound from resampling years reaches half of that.",
        gate,
        *fed,
        *untested(stores.table[stores.table["model"] == "network"], "The network"),
    ]


def _on_the_recipe(settings: CalibrationSettings) -> str:
    """Names the options that take a run with `paper` away from the paper's models."""
    recipe = type(settings).of({"paper": True})
    changed = [
        name for name in _OF_THE_RECIPE if getattr(settings, name, None) != getattr(recipe, name, None)
    ]
    if not changed:
        return "We followed their recipe, in place of the software's defaults."
    options = listed(name.replace("_", " ") for name in changed)
    return f"We started from their recipe, but changed these settings: {options}."
