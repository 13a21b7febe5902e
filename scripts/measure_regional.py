"""How often `learned` is wrong for a regional LSTM, trained on rivers that all have a store or all lack it.

Each trial is one network alone in one basin. The rivers and the basins are those of measure_verdict.py.
"""

import argparse
import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from known_rivers import MOPEX, River, calibrated_parameters
from measure_verdict import LONG, SETS, has_store, judged, learned

from hydroke_torch.batch.attributes import read_attributes
from hydroke_torch.progress import silent
from hydroke_torch.runtime import one_thread
from hydroke_torch.study.calibrating import split_for
from hydroke_torch.study.forecasting import network_record
from hydroke_torch.study.region import Member, Region
from hydroke_torch.study.regional import Share
from hydroke_torch.study.settings import Settings

GAUGES = SETS["published"].split()
NETWORKS = [
    *((copy, "whole", None) for copy in range(4)),
    (4, "held", "soil"),  # three basins have no soil to lose, so the soil needs a network more
    *(
        (copy, change, store)
        for store in ("slow", "soil", "snow")
        for copy, change in enumerate(2 * ["held", "removed"])
    ),
]
"""Each is trained by itself, on rivers with rain errors of their own."""


def trials_of(copy, change, store, folder):
    path = Path(folder, f"regional_{copy}_{change}_{store}.csv")
    if not path.exists():
        rivers = {gauge: River(gauge, LONG, copy, change, store) for gauge in GAUGES}
        seed = zlib.crc32(path.name.encode())
        settings = Settings.of({"regional": True, "seeds": 1, "seed": seed, **rivers[GAUGES[0]].periods})
        basins = {gauge: river.basin(folder) for gauge, river in rivers.items()}
        members = {gauge: Member.of(basin, settings) for gauge, basin in basins.items()}
        region = Region.of(members, settings, read_attributes([MOPEX / "attributes.csv"], GAUGES)[0])
        arrays = region.train(path.with_suffix(".pt"), silent)
        tables = [
            judge(river, basins[gauge], region, arrays, folder)
            for gauge, river in rivers.items()
            if has_store(gauge, store, folder)
        ]
        pd.concat(tables).to_csv(path, index=False)
    return pd.read_csv(path)


def judge(river, basin, region, arrays, folder):
    scaling, settings = region.scalings[river.gauge], region.settings
    networks = Share(arrays, region.constants.loc[river.gauge].to_dict(), scaling, "").networks(settings)
    inputs = scaling.inputs(network_record(basin, split_for(basin, settings).rule, scaling))
    with one_thread():
        return judged(river, basin.table["flow"], river.yardstick(folder), networks, inputs, scaling.forecast)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folder", default="runs/trials", help="keeps the networks and the trials, to resume from"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    Path(arguments.folder).mkdir(parents=True, exist_ok=True)
    for gauge in GAUGES:  # here, so that two workers never write them at once
        calibrated_parameters(gauge, arguments.folder)
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        jobs = [pool.submit(trials_of, *network, arguments.folder) for network in NETWORKS]
        trials = pd.concat([job.result() for job in jobs], ignore_index=True)
    trials["rivers"] = trials["change"].map({"whole": "have it"}).fillna("lack it")
    print("| The rivers | Store | `learned` | No verdict |\n| --- | --- | --- | --- |")
    for (rivers, store), rows in trials.groupby(["rivers", "store"]):
        open_share = rows["verdict"].fillna("undetermined").eq("undetermined").mean()
        print(f"| {rivers} | {store} | {learned(rows['verdict'])} | {open_share:.0%} |")
