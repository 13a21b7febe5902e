"""Do the quick routes give the exact ones' answer? A dozen trained networks of windows, each judged both ways.

The exact route runs every window of every day, with no stride and none shared. This takes under half an hour.
"""

import argparse
import os
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import nn
from windowed_networks import (
    CellLoop,
    Convolution,
    EachDay,
    FinalState,
    LastDay,
    Transformer,
    examination,
    trained,
)

from hydroke_torch.stores.rules import FLOORS

MOPEX = Path(os.environ.get("HYDROKE_DATA", Path(__file__).parents[2] / "shared" / "data")) / "mopex"
NETWORKS = {
    "LSTM 32, last day": (partial(LastDay, 32), 365, "12358500"),
    "LSTM 16, last day": (partial(LastDay, 16), 365, "07186000"),
    "LSTM 16, slow to forget": (partial(LastDay, 16, keep_bias=6.0), 365, "03281500"),
    "LSTM 16, final state": (partial(FinalState, 16), 270, "01608500"),
    "LSTM 32, each day": (partial(EachDay, 32), 365, "03281500"),
    "LSTM 16, each day, slow to forget": (partial(EachDay, 16, keep_bias=6.0), 365, "12358500"),
    "LSTM 16, two layers": (partial(LastDay, 16, depth=2), 180, "01608500"),
    "LSTM 16, short window": (partial(LastDay, 16), 30, "03281500"),
    "GRU 16": (partial(LastDay, 16, nn.GRU), 180, "07186000"),
    "LSTMCell 16 in a loop": (partial(CellLoop, 16), 120, "03281500"),
    "Convolution": (partial(Convolution, 12), 120, "01608500"),
    "Transformer": (partial(Transformer, 16, 60, 1), 60, "07186000"),
}
"""Each network's constructor, window and gauge."""


def in_mm(network, windows):
    """Each day's flow where the network gives it, so that both kinds of stride are tried."""
    return network(windows).clamp(min=0) ** 2


def exactly(examine):
    def each_apart(stretches, last):
        return (np.arange(len(stretches) * last),) * 2

    with ExitStack() as patches:
        patches.enter_context(patch("hydroke_torch.experiments.network_caller._distinct_windows", each_apart))
        for module in ("experiments.network_caller", "hooks.holding_sample"):
            patches.enter_context(patch(f"hydroke_torch.{module}.strides_to_try", lambda days: []))
        patches.enter_context(patch("hydroke_torch.hooks.holding_sample.MOST_WINDOWS", 10**9))
        return examine()


def differences(quick, exact):
    stores, laws = (
        [getattr(one, part).table.query("model == 'network'") for one in (quick, exact)]
        for part in ("stores", "laws")
    )
    roles = [one.findings.roles for one in (quick, exact)]
    return {
        "nse": exact.stores.models["nse"][0],
        "stores tested": stores[1]["effect"].count(),
        "same verdicts": quick.verdicts["verdict"].equals(exact.verdicts["verdict"]),
        "same stores": stores[0]["present"].equals(stores[1]["present"]),
        "same laws": laws[0]["holds"].equals(laws[1]["holds"]),
        "effect, % of floor": 100
        * ((stores[0]["effect"] - stores[1]["effect"]) / stores[0]["store"].map(FLOORS)).abs().max(),
        "broken, points": 100 * (laws[0]["broken"] - laws[1]["broken"]).abs().max(),
        "cost": (roles[0]["cost"] - roles[1]["cost"]).abs().max(),
        "same roles": roles[0]["role"].eq(roles[1]["role"]).mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Where the weights are kept, to resume from.")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    rows = {}
    for name, (build, window, gauge) in NETWORKS.items():
        file, weights, network = MOPEX / f"{gauge}.dly", folder / f"{name}.pt", build()
        if not weights.exists():
            torch.save(trained(build, file, window, epochs=60).state_dict(), weights)
        network.load_state_dict(torch.load(weights))
        # However they fit, so that every store is measured.
        examine = partial(examination(network, file, window, None), least_nse=None, forward=in_mm)
        start = time.process_time()
        quick, middle = examine(), time.process_time()
        rows[name] = differences(quick, exactly(examine)) | {"quick s": middle - start}
        rows[name]["exact s"] = time.process_time() - middle
        print(name, rows[name], flush=True)
    print(pd.DataFrame(rows).T.infer_objects().round(3).to_string())
