"""Questions 1 to 3 for every series: probes on the trained units, and on as many controls as it takes."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from hydroke_torch.analysis.controls import fresh_controls, matched_controls
from hydroke_torch.analysis.evidence import Evidence
from hydroke_torch.analysis.panels import Key, Panel, make_panels
from hydroke_torch.analysis.subject import Subject
from hydroke_torch.data.samples import smoothed
from hydroke_torch.instrument.hooks import Units
from hydroke_torch.progress import Progress
from hydroke_torch.runtime import spawn_seeds

FIRST_CONTROLS = 25
BATCH_NUMBERS = {"cpu": 1_000_000, "cuda": 50_000_000}
"""Controls are probed in batches of about this many activations: within the cache on a CPU."""


class Probing:
    """`obstacles` says which series cannot be judged. `drawn` counts each network's controls of each kind."""

    def __init__(
        self,
        subject: Subject,
        series: pd.DataFrame,
        periods: tuple[pd.Index, pd.Index],
        weather: pd.DataFrame | None,
        level: float,
        seed: int,
    ) -> None:
        self.subject, self.train, self.seed = subject, periods[0], seed
        self.panels, self.obstacles = make_panels(series, subject, *periods, level)
        random, bank = np.random.default_rng(seed), None if weather is None else smoothed(weather)
        self.probed = {panel: panel.probe(bank, level, random) for panel in self.panels}
        self.drawn = [0] * len(subject.networks)
        self._rounds = 0

    def panel_of(self, key: Key) -> Panel | None:
        return next((panel for panel in self.panels if key in panel.series), None)

    def draw_controls(self, seeds: Sequence[int], most: int, progress: Progress) -> None:
        """Double the controls of the networks `seeds`. Fresh ones serve them all, and matched ones are made for each."""
        recorder, networks = self.subject.recorder, self.subject.networks
        assert recorder is not None
        so_far = max(self.drawn[seed] for seed in seeds)
        count = min(so_far or FIRST_CONTROLS, most - so_far)
        self._rounds += 1
        # Seeds of their own, so that no control starts from the weights that a trained network did.
        own = np.random.SeedSequence([self.seed, self._rounds]).generate_state(1).item()
        fresh, *matched = np.reshape(spawn_seeds(own, (len(networks) + 1) * count), (-1, count)).tolist()
        jobs = [("fresh", seeds, fresh_controls(networks[0], recorder, fresh))]
        jobs += [
            ("matched", [n], matched_controls(networks[n], recorder, self.train, matched[n])) for n in seeds
        ]
        stage, done = "Probing untrained controls" + ", more for a close call" * (self._rounds > 1), 0
        for kind, served, controls in jobs:
            for batch in _batches(controls, self.subject.trained[0].layers):
                for panel in self.panels:
                    panel.add_controls(kind, batch, served)
                done += len(batch)
                progress(stage, done, len(jobs) * count)
        for seed in seeds:
            self.drawn[seed] += count

    def evidence(self, costs: dict[tuple[int, str], float]) -> dict[Key, dict[str, tuple[Evidence, ...]]]:
        """For each series and layer, one `Evidence` for each network. `costs` are by network and unit."""
        found: dict[Key, dict[str, tuple[Evidence, ...]]] = {}
        for panel, layers in self.probed.items():
            for (seed, layer), probed in layers.items():
                controls = panel.against_controls(seed, layer, probed.probes)
                for key, probe in probed.probes.items():
                    one = Evidence(probe, controls.get(key), costs.get((seed, probe.unit), np.nan))
                    by_layer = found.setdefault(key, {})
                    by_layer[layer] = (*by_layer.get(layer, ()), one)
        return found


def _batches(controls: Iterator[Units], like: Units) -> Iterator[list[Units]]:
    numbers = sum(table.numel() + 50 * table.shape[1] ** 2 for table in like.values())
    size = max(1, BATCH_NUMBERS.get(next(iter(like.values())).device.type, 0) // numbers)
    while batch := list(islice(controls, size)):
        yield batch
