"""Our --paper figures beside those of Vidyarthi & Jain (2023)."""

import argparse

import pandas as pd

import hydroke_torch as hk
from hydroke_torch.report.neuron_section import PAPER_BEST_R, best_neurons

PUBLISHED = pd.DataFrame(
    [
        (28.2, 0.97, 0.013, 96.7),
        (30.3, 0.96, 0.015, 95.4),
        (116.3, 0.874, 0.047, 65.8),
        (104.5, 0.863, 0.043, 66.7),
    ],
    pd.MultiIndex.from_product([["network", "awbm"], ["train", "test"]]),
    ["aare", "r", "scaled_rmse", "ts100"],
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", help="default: the bundled Fulda basin")
parser.add_argument("--area", type=float, help="km²")
parser.add_argument("--latitude", type=float)
parser.add_argument("--out", help="also save the run here")
options = parser.parse_args()

try:
    place = {"area_km2": options.area, "latitude": options.latitude}
    basin = hk.read_basin(*options.files, **place) if options.files else hk.example_basin()
    years = basin.table.index.year
    periods = {"train": "1960:1972", "test": "1977:1989"} if years[0] <= 1960 and years[-1] >= 1989 else {}
    study = hk.run_study(basin, paper=True, **periods)
    if options.out:
        study.save(options.out)
except hk.HydrokeError as error:
    raise SystemExit(f"Error: {error}") from None

flow = study.series.query("period == 'train'")["observed"]
ours = study.metrics.set_index(["model", "period"]).loc[PUBLISHED.index]
ours["scaled_rmse"] = ours["rmse"] / (flow.max() - flow.min())
table = pd.concat({"paper": PUBLISHED, "ours": ours[PUBLISHED.columns]}, axis=1).swaplevel(axis=1)

print("Paper: the Kentucky River at Lock 14 (USGS 03282000), train 1960-1972, test 1977-1989.")
print(f"Ours:  {basin.name}, train {study.train}, test {study.test}.")
if "03282000" not in basin.name:
    print("This is not named as the paper's gauge. On another river the figures can be alike, not equal.")
print("scaled_rmse is RMSE on flow scaled to the training minimum and maximum.\n")
print(table[PUBLISHED.columns].round(3).to_string())
print(f"\nOur RMSE in {basin.flow_unit}:", (ours["rmse"] * basin.flow_factor).round(2).to_dict())
print("\nThe best neuron's |r| on test days, in the seed that the report shows:")
best = best_neurons(study.examination).set_index("component")
for component, r in PAPER_BEST_R.items():
    row = best.loc[component]
    untrained = f"{row['untrained_r_low']:.2f}-{row['untrained_r_high']:.2f}"
    print(f"{component}: paper {r:.2f}, ours {abs(row['r']):.2f}, untrained {untrained}; {row['verdict']}")
