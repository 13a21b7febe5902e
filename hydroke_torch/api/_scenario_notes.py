"""What `simulate` says of the weather that it used, and of how well each model was known to fit."""

import pandas as pd

from hydroke_torch.basin.other_weather import OtherWeatherRule
from hydroke_torch.basin.record import Basin
from hydroke_torch.metrics import skill
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.regional import Regional


def on_weather(rule: OtherWeatherRule, weather: Basin) -> list[str]:
    climate, is_other = rule.climate, weather is not rule.record
    notes = [*(rule.check_climate(weather) if is_other else ()), *weather.notes, *rule.describe(weather)]
    if climate.temperature and climate.pet is not None:
        notes.append("PET changes as stated, and the warming adds nothing to that.")
    elif rule.heat_index is not None and (climate.temperature or is_other):
        notes.append(
            "PET follows the temperature by Thornthwaite's formula, with a heat index that follows it too."
        )
    elif is_other and rule.moves_the_files_pet(weather):
        notes.append(
            "This weather's PET is much the same as the record's, so it is moved to follow the temperature, by the "
            "ratio that Thornthwaite's formula gives. With --pet 0% it is used as written."
        )
    elif climate.temperature:
        notes.append(
            "The record's own PET follows the temperature: it is multiplied by the ratio that Thornthwaite's formula gives."
        )
    elif is_other and "temperature" in weather.table and "temperature" not in rule.record.table:
        notes.append(
            "The run's record has no temperature, so this weather's is not used. Only its PET counts."
        )
    if climate.rain:
        notes.append("Every day's rain is scaled alike, so no dry day becomes wet.")
    return notes


def on_its_own_flow(weather: Basin, unchanged: pd.DataFrame) -> list[str]:
    observed = weather.table.reindex(columns=["flow"])["flow"][unchanged["warmed_up"]].dropna()
    if observed.empty:
        return []
    scores = skill(observed=observed, simulated=unchanged["flow"])
    return [
        f"Against the flow that came with this weather, NSE is {scores['nse']:.2f} and the volume bias "
        f"{scores['bias']:+.1f}%, on {scores['days']:,} days."
    ]


def on_ungauged_skill(regional: Regional) -> str:
    scores = regional.metrics.query("period == 'test' and held_out")["nse"]
    if scores.empty:
        return "No basin was held out of the training, so its skill in such basins was never tested."
    held_out = "the one basin that was" if len(scores) == 1 else f"the {len(scores)} that were"
    return (
        f"In {held_out} held out, the median test NSE was {scores.median():z.2f}. "
        "Expect less in a basin of another kind, or one that lacks attributes."
    )


def on_calibration(calibration: Calibration) -> list[str]:
    title = calibration.model.title
    notes = list(calibration.fit.warnings(title))
    if calibration.test is None:
        return [*notes, f"{title} was fitted to its whole record, so its skill was never tested."]
    return notes + on_skill(title, calibration.metrics)


def on_skill(title: str, metrics: pd.DataFrame) -> list[str]:
    """From one model's `metrics`, whose last row is of the test period."""
    return [
        f"{title} had an NSE of {row.nse:.2f} and a volume bias of {row.bias:+.1f}% on its test period."
        for row in metrics.tail(1).itertuples()
    ]
