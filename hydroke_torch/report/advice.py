"""What follows the answer: the notes that can change a result, and what to try next."""

from hydroke_torch.basin.forcing import DERIVED_PET_NOTE, OWN_PET_NOTE
from hydroke_torch.report import law_section
from hydroke_torch.report.captions import ONE_SEED
from hydroke_torch.report.fitness import MISSED
from hydroke_torch.report.store_section import tested
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.examination import Examination, on_weather_alone
from hydroke_torch.results.modelled import Judged, Modelled, examination_in
from hydroke_torch.results.study import Study
from hydroke_torch.stores.rules import LEAST_NSE
from hydroke_torch.verdict.rules import LEARNED, TRACKED


def cautions(run: Modelled) -> list[str]:
    """A run's notes, but for those that every run has, and those that the answer gives. Any other can change a result."""
    routine = {
        OWN_PET_NOTE,
        DERIVED_PET_NOTE,
        *(note for one in run.calibrations for note in one.fit.extensions),
    }
    notes = list(run.notes)
    if any(one.settings.paper and one.rule.heat_index is None for one in run.calibrations):
        notes.append(
            "The paper derives PET, which needs temperature and --latitude. This run uses the record's own."
        )
    if isinstance(run, Calibration):
        return [note for note in notes if note not in routine]
    found = examination_in(run)
    if isinstance(run, Study):
        routine.add(run.networks.region)
        notes += run.measured.notes if run.measured else ()
    if isinstance(run, Examination):
        notes += (note for one in run.calibrations for note in one.notes)
    if found.description and len(tested(found)):
        routine.update(found.description.cautions)
    return [note for note in dict.fromkeys(notes + of_one_seed(found)) if note not in routine]


def of_one_seed(found: Examination) -> list[str]:
    is_alone = found.stores and found.stores.table["seeds"].iloc[0] == 1
    return [ONE_SEED] if is_alone and found.verdicts["verdict"].eq(LEARNED).any() else []


def next_steps(run: Judged) -> list[str]:
    found = examination_in(run)
    verdicts, alone = found.verdicts, on_weather_alone(found)
    settings = run.settings if isinstance(run, Study) else None
    is_store_network = bool(settings and settings.recipe.is_made_of_stores)
    steps = []
    if alone and alone.nse < LEAST_NSE:
        if alone.on_own_forecasts:
            steps.append("To test the stores, train a network that sees only the weather: --network lstm.")
        else:
            other = "" if is_store_network else " The store network (--network stores) often fits better."
            steps.append(f"Look for faults in the record with “hydroke inspect --plot record.png”.{other}")
    if run.calibrations and (run.calibrations[0].fit.degenerate or _fits_poorly(run.calibrations[0])):
        steps.append(
            f"{run.calibrations[0].model.title} is no sound model of this river, so its components are doubtful. "
            "Try another with --model, or more --restarts."
        )
    if found.laws:
        steps += law_section.next_steps(found.laws, is_store_network)
    if not found.findings.control_count and verdicts["probe_verdict"].eq(TRACKED).any():
        steps.append("To tell the correlations from chance, draw untrained networks: --controls 200.")
    if verdicts["marginal"].ne("").any():
        steps.append("A close call may go the other way with other seeds. Train more of them with --seeds.")
    if settings and settings.network == "mlp" and not settings.paper:
        steps.append(
            "This run does not follow the paper's own recipe. --paper does, and its figures can differ."
        )
    if run.fitness is not None:
        steps.append("Take no design flood from any of these models: they mostly underestimate large floods.")
        error = run.fitness["largest_flood"].iloc[0]
        if error <= -MISSED:
            steps[-1] += f" The network falls {-error:.0f}% short of the largest test flood."
    return steps


def _fits_poorly(calibration: Calibration) -> bool:
    return len(calibration.metrics) > 0 and bool(calibration.metrics["nse"].min() < LEAST_NSE)
