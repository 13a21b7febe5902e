"""Speed against peers on Booneville, as ratios from one run. Needs the `benchmark` extra."""

import argparse
import contextlib
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import against_lstms
import against_release
import command_times
import numpy as np
import pandas as pd
import peers
import torch
from torch_levenberg_marquardt.training import LevenbergMarquardtModule

import hydroke_torch as hk
from hydroke_torch.api.study import calibrate_for_study
from hydroke_torch.batch.region import Region
from hydroke_torch.calibration.genetic import evolve
from hydroke_torch.calibration.objective import Objective
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.models.awbm import AWBM_MODEL
from hydroke_torch.progress import silent
from hydroke_torch.results.settings import Settings
from hydroke_torch.runtime import one_thread, resolve_device

MOPEX = Path(os.environ.get("HYDROKE_DATA", Path(__file__).parents[2] / "shared" / "data")) / "mopex"
SPACE = SearchSpace(AWBM_MODEL, AWBM_MODEL.classic_ranges)


class Reached(Exception):
    """The target loss has been reached."""


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def race(contenders, rounds):
    """Median seconds of each, taking turns so that they share the machine's moods. Round 0 warms up."""
    times = [{name: seconds(work) for name, work in contenders.items()} for _ in range(rounds + 1)]
    return pd.DataFrame(times[1:]).median()


def show(work, times):
    peer = times.drop("ours").idxmin()
    ours, theirs = (f"{t:.1f} s" if t > 2 else f"{1e3 * t:.2f} ms" for t in times[["ours", peer]])
    print(f"| {work} | {ours} | {theirs} ({peer}) | {times[peer] / times['ours']:.2f}× |", flush=True)


def release(table, device):
    for work, times in against_release.races(MOPEX, device):
        show(work, times)


def commands(table, device):
    print(f"\nSeconds:\n{command_times.times(MOPEX).round(1)}")


def samples(table, device):
    roots = table.assign(flow=table["flow"] ** 0.5)
    rows = hk.lagged_inputs(roots).join(roots["flow"]).loc["1960":"1972"]
    scaled = torch.tensor(((rows - rows.mean()) / rows.std()).to_numpy(), device=device)
    return scaled[:, :-1].contiguous(), scaled[:, -1:].contiguous()


def stepper(setting, hidden, seed, x, y):
    """A function that takes one step on a fresh network and returns the loss."""
    network = hk.MLP(6, *hidden, 1, seed=seed).to(x.device)
    if setting == "ours":
        optimizer = hk.LevenbergMarquardt(network)
        return lambda: optimizer.step(x, y)
    method, _, batch = setting.partition(", batches of ")
    plain = torch.nn.Sequential(*network.children())
    peer = LevenbergMarquardtModule(plain, solve_method=method, max_batch_size=int(batch) if batch else None)
    return lambda: peer.training_step(x, y)[1]


SETTINGS = ("ours", "cholesky", "solve", "qr", "cholesky, batches of 1200")


def lm(table, device):
    x, y = samples(table, device)

    def first_steps(setting, hidden, seed, steps):
        """The mean of a fresh optimizer's first calls, with its set-up and its rejected solves."""
        step = stepper(setting, hidden, seed, x, y)
        return seconds(lambda: [step() for _ in range(steps)]) / steps

    for hidden, steps, seeds in (((4,), 25, 7), ((32,), 10, 3), ((32, 32), 3, 3)):
        rows = [
            {name: first_steps(name, hidden, seed, steps) for name in SETTINGS}
            for seed in (0, *range(seeds))  # the first round warms the process up
        ]
        show(
            f"One LM step, 6-{'-'.join(map(str, hidden))}-1, {len(x):,} rows", pd.DataFrame(rows[1:]).median()
        )

    def until(step, target):
        next(None for _ in range(1000) if step() <= target)

    rows = []
    for seed in range(10):
        steps = [stepper(name, (4,), seed, x, y) for name in SETTINGS]
        target = 1.001 * max(min(float(step()) for _ in range(50)) for step in steps)
        rows.append({name: seconds(until, stepper(name, (4,), seed, x, y), target) for name in SETTINGS})
    show("LM to equal loss, 6-4-1", pd.DataFrame(rows).median())


def awbm(table, device):
    years = table.loc["1959":"1972"].rename(columns={"pet": "et"})
    rain, et, flow = (years[name].to_numpy().copy() for name in ("rain", "et", "flow"))
    objective = Objective(AWBM_MODEL, "sse", years, years["flow"]["1960":])

    population = SPACE.decode(np.random.default_rng(0).random((128, 8)))
    rows = np.stack(list(population.values()), axis=1)
    generation = {
        "ours": lambda: objective.of_population(population),
        "numba, one at a time": lambda: [peers.compiled_sse(row, rain, et, flow, 365) for row in rows],
    }
    np.testing.assert_allclose(*(score() for score in generation.values()), rtol=1e-9)
    show("One generation of 128", race(generation, 200))

    model, forcing = hk.AWBM().to(device), torch.tensor(np.array([rain, et]), device=device)
    weights = list(model.parameters())
    gradients = {
        "ours": lambda: torch.autograd.grad(model(*forcing).flow.square().sum(), weights),
        "torch loop": lambda: torch.autograd.grad(peers.torch_loop(model, *forcing).square().sum(), weights),
    }
    torch.testing.assert_close(*(gradient() for gradient in gradients.values()))
    show("AWBM with its gradient, 14 years", race(gradients, 9))

    target = 1.001 * pd.read_csv(MOPEX / "reference.csv", index_col=0)["classic_awbm_sse"][3281500]

    def watched(loss):
        if loss <= target if isinstance(loss, float) else loss.min() <= target:
            raise Reached
        return loss

    def search(complexes, first_seed):
        """Both sides restart with a new seed until they reach the target, and stop at once when they do."""
        with contextlib.suppress(Reached):
            for run in itertools.count():
                if complexes:
                    peers.sce_ua(
                        lambda p: watched(peers.compiled_sse(p, rain, et, flow, 365)),
                        complexes,
                        first_seed + run,
                    )
                else:
                    evolve(
                        lambda genes: watched(objective.of_population(SPACE.decode(genes))),
                        8,
                        200,
                        first_seed + run,
                        run % 2,
                    )

    names = {0: "ours"} | {complexes: f"SCE-UA, {complexes} complexes" for complexes in (2, 3, 4, 7)}
    rows = [
        {name: seconds(search, complexes, 100 * seed) for complexes, name in names.items()}
        for seed in range(21)
    ]
    show("Calibration to within 0.1% of the best SSE", pd.DataFrame(rows[1:]).mean())


def store_step(table, device):
    steps = against_lstms.steps(table, device)
    times = race({name: step for name, (step, _) in steps.items()}, 5)
    times = 1000 * times / [days for _, days in steps.values()]
    own, peers = times.iloc[: len(against_lstms.BATCHES)], times.iloc[len(against_lstms.BATCHES) :]
    for which, batches in (("as in regional training", own.index[0]), ("our best", own.idxmin())):
        work = f"A store network's step, for 1,000 basin-days, in {batches} ({which})"
        show(work, pd.concat([pd.Series({"ours": own[batches]}), peers]))


def store_study(table, device):
    show("A study with --network stores", race(against_lstms.studies(MOPEX / "03281500.dly", device), 5))


def store_region(table, device):
    times, skill = against_lstms.training(MOPEX.parent, device)
    for work, own in times.items():
        show(work, own)
    print(f"\nMedian test NSE in that run: {skill}")


def gpu(table, device):
    """The same work on the GPU and on one core."""
    if device.type != "cuda":
        return
    basins = [hk.read_basin(file) for file in sorted(MOPEX.glob("*.dly"))]
    options = {
        "regional": True,
        "hidden": 256,
        "seeds": 1,
        "epochs": 1,
        "train": "1960:1972",
        "test": "1977:1989",
    }
    works = {}
    for name, place in (("ours", device), ("one core", torch.device("cpu"))):
        works[name] = regional_work(basins, Settings.of(options | {"device": str(place)}))
        works[name]["One LM step, 6-32-32-1"] = stepper("ours", (32, 32), 0, *samples(table, place))
    for work in works["ours"]:
        show(work, race({name: own[work] for name, own in works.items()}, 1))
    seconds_in = {
        name: next(iter(against_lstms.training(MOPEX.parent, place, [(name, "stores")])[0].values()))[name]
        for name, place in (("ours", device), ("one core", "cpu"))
    }
    show("Training the store network on 278 basins", pd.Series(seconds_in))


def regional_work(basins, settings):
    """Training, and then judging what it gave. The calibration, which is on the CPU either way, is left out."""
    by_name = {basin.name: basin for basin in basins}
    region = Region.of(list(by_name), by_name.get, settings)
    basin, arrays = next(one for one in basins if "03281500" in one.name), {}
    calibrations = calibrate_for_study(basin, settings.model, asdict(settings), silent)[1]

    def train():
        with tempfile.TemporaryDirectory() as folder:
            arrays.update(region.train(Path(folder, "state.pt"), silent))

    def judge():
        region.networks_of(basin.name, arrays).judge(settings, calibrations)

    return {"Training a regional LSTM of 256 cells, one epoch": train, "Judging it in one basin": judge}


PEAK = """
def peak():  # in MB, on Linux. getrusage would count the parent's peak too.
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
"""


def measured(code, *arguments):
    """What `code` prints as JSON, in a process of its own."""
    return json.loads(subprocess.check_output([sys.executable, "-c", PEAK + code, *map(str, arguments)]))


STUDY = """
import json, sys, time
marks = {"start": time.perf_counter()}
def mark(stage, *counts): marks[stage] = time.perf_counter()
import hydroke_torch as hk
hk.run_study, hk.figures; mark("Start-up (imports)")
basin = hk.read_basin(sys.argv[1], area_km2=1870, latitude=37.48); mark("Reading")
study = hk.run_study(basin, train="1960:1972", test="1977:1989", progress=mark, **json.loads(sys.argv[3])); mark("Tables")
study.save(sys.argv[2]); mark("Report and files")
print(json.dumps([marks, peak()]))
"""


def study(table, device):
    for options in ({}, {"network": "lstm"}):
        with tempfile.TemporaryDirectory() as folder:
            settings = json.dumps(options | {"device": str(device)})
            start = time.perf_counter()
            marks, megabytes = measured(STUDY, MOPEX / "03281500.dly", folder, settings)
        stages = pd.Series(marks).diff().dropna().round(1).to_dict()
        print(
            f"\nStudy {settings}: {time.perf_counter() - start:.1f} s, {megabytes:.0f} MB. Seconds: {stages}"
        )


def windows(table, device):
    for work, figures in against_release.judging_windows(MOPEX.resolve() / "03281500.dly"):
        if "0.2.0" in figures:
            show(work, figures.loc["seconds"])
        print(f"{work}: {figures['ours'].round().to_dict()}", flush=True)


REGION = """
import sys, tempfile, pathlib, hydroke_torch as hk
from hydroke_torch.batch.region import Region
from hydroke_torch.results.settings import Settings
settings = Settings.of({"regional": True, "epochs": 1, "train": "1960:1988", "test": "1989:1989"})
basins = [hk.read_basin(file) for file in sorted(pathlib.Path(sys.argv[1]).glob("*.dly"))]
region = Region.of(list(map(str, range(500))), lambda name: basins[int(name) % len(basins)], settings)
with tempfile.TemporaryDirectory() as folder:
    region.train(pathlib.Path(folder, "state.pt"), lambda *_: None)
print(peak())
"""


def region(table, device):
    print(f"\nTraining on 500 basins of 30 years: {measured(REGION, MOPEX):.0f} MB")


MEMORY = """
import sys, torch, hydroke_torch as hk
x = torch.rand(int(sys.argv[1]), 6, dtype=torch.float64)
hk.LevenbergMarquardt(hk.MLP(6, 32, 32, 1)).step(x, x.sum(1))
print(peak())
"""


def memory(table, device):
    peaks = {rows: measured(MEMORY, rows) for rows in (10_000, 100_000)}
    print(f"\nPeak MB of a process that takes an LM step on 6-32-32-1, by rows: {peaks}")


BATCH = """
import json, sys, time, hydroke_torch as hk
options = dict(train="1960:1972", test="1977:1989", reports=False, workers=int(sys.argv[3]))
run, marks = hk.run_batch, []
start = time.perf_counter()
batch = run(sys.argv[1], sys.argv[2], progress=lambda *_: marks.append(time.perf_counter()), **options)
assert batch.failed.empty and not batch.skipped
steady = marks[options["workers"] :]
print(json.dumps([time.perf_counter() - start, (steady[-1] - steady[0]) / (len(steady) - 1), peak()]))
"""


def batch(table, device):
    """Seconds a basin are counted from when each worker has finished its first. The client holds the scheduler."""
    basins = pd.read_csv(MOPEX / "basins.csv", dtype=str)
    basins["files"] = [MOPEX.resolve() / file for file in basins["files"]]
    runs = {}
    for copies, workers in ((1, 1), (1, 2), (5, 2)):
        with tempfile.TemporaryDirectory() as folder:
            listed = pd.concat(basins.assign(name=basins["name"] + f"-{copy}") for copy in range(copies))
            listed.to_csv(path := Path(folder, "basins.csv"), index=False)
            runs[len(listed), workers] = measured(BATCH, path, Path(folder, "out"), workers)
    figures = pd.DataFrame(runs, ["seconds in all", "seconds a basin", "client's peak MB"]).T
    print(f"\n{figures.rename_axis(['basins', 'workers']).round(2)}")
    whole, steady, _ = figures.iloc[0] / figures.iloc[1]
    print(f"Two workers against one: {steady:.2f}× once started, {whole:.2f}× in all")


def reading(table, device):
    """pandas only parses the file, so here the aim is to take at most ten times as long."""
    with tempfile.TemporaryDirectory() as folder:
        table.round(3).rename(columns=command_times.HEADERS).to_csv(path := Path(folder, "basin.csv"))
        contenders = {
            "ours": lambda: hk.read_basin(path, area_km2=1870, latitude=37.48),
            "pandas.read_csv": lambda: pd.read_csv(path),
        }
        times = race(contenders, 50)
    show("Reading and checking a CSV file of 31 years", times)
    print(f"Reading takes {times['ours'] / times['pandas.read_csv']:.1f} times as long as parsing alone")


PARTS = {
    "release": release,
    "commands": commands,
    "lm": lm,
    "awbm": awbm,
    "reading": reading,
    "store_step": store_step,
    "store_study": store_study,
    "store_region": store_region,
    "gpu": gpu,
    "memory": memory,
    "study": study,
    "windows": windows,
    "region": region,
    "batch": batch,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    chosen = resolve_device(arguments.device)
    machine = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else platform.machine()
    print(f"{machine}, {os.cpu_count()} cores, torch {torch.__version__}\n")
    print("| Work | Ours | Peer, at its best setting | Ratio |\n| --- | --- | --- | --- |")
    record = hk.read_basin(MOPEX / "03281500.dly").table
    with one_thread():
        for part in arguments.only:
            PARTS[part](record, chosen)
