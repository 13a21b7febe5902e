"""What a batch does with each basin: a study of its own, its part in a regional one, or the examination of a user's network."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from hydroke_torch.api.examine import examine
from hydroke_torch.api.study import calibrate_for_study, run_study
from hydroke_torch.basin.record import Basin
from hydroke_torch.batch.region import BasinNetworks, Region
from hydroke_torch.disk.staging import patiently, staged
from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.user_network import UserNetwork
from hydroke_torch.networks.calling import copy_of
from hydroke_torch.progress import Progress, silent
from hydroke_torch.readers.attributes import AttributeTables
from hydroke_torch.results.result import Result
from hydroke_torch.results.settings import Settings
from hydroke_torch.run_folder.format import to_tree
from hydroke_torch.run_folder.tree import Tree, reference_to, with_reference
from hydroke_torch.runtime import one_thread

Work = Callable[[], tuple[Result, Tree]]
"""What a worker does for one basin. It gives the result, and the tree in which that is saved."""


class Basins(Protocol):
    """`names` is indexed by the numbers that `read` takes."""

    @property
    def names(self) -> pd.Series: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    def read(self, line: int) -> Basin: ...


class Plan:
    """Each basin trains networks of its own. Where all share theirs, cells can be compared between basins."""

    shares_networks = False

    def __init__(self, basins: Basins, settings: Settings) -> None:
        self.basins, self.settings, self.notes = basins, settings, basins.notes
        if not settings.controls:
            self.notes += (
                "No untrained networks were drawn, so nothing can be “encoded”. --controls 200 draws them.",
            )

    @property
    def description(self) -> str:
        settings = self.settings
        network = (
            f"{settings.recipe.title} on weather alone" if settings.weather_only else settings.recipe.title
        )
        size = "chosen for each basin" if settings.try_hidden else "-".join(map(str, settings.hidden))
        seeds = "1 seed" if settings.seeds == 1 else f"{settings.seeds} seeds"
        return f"Network: {network}, hidden size {size}, {seeds}."

    def networks_digest(self, basin: Basin) -> str | None:
        """Tells apart networks that the settings and the basin's record do not."""
        return None

    def prepare(self, folder: Path, progress: Progress) -> None:
        """The work that comes before any basin's."""

    def work(self, basin: Basin) -> Work:
        return partial(_study, basin, self.settings)


def _study(basin: Basin, settings: Settings) -> tuple[Result, Tree]:
    study = run_study(basin, **asdict(settings))
    return study, to_tree(study)


class RegionalPlan(Plan):
    """One network is trained on all the basins. One that cannot be read has no part in that, and fails in its turn."""

    shares_networks = True

    def __init__(
        self, basins: Basins, settings: Settings, attributes: AttributeTables, progress: Progress
    ) -> None:
        super().__init__(basins, settings)
        line_of = {name: line for line, name in basins.names.items()}
        self.region = Region.of(
            list(line_of), lambda name: basins.read(line_of[name]), settings, attributes.read, progress
        )
        self.notes += self.region.notes

    @property
    def description(self) -> str:
        return f"{super().description} {self.region.description}"

    def networks_digest(self, basin: Basin) -> str:
        return self.region.digest

    def prepare(self, folder: Path, progress: Progress) -> None:
        """The file is named for its training problem, so other networks never replace those that a basin refers to."""
        self.path = folder / f"regional-{self.region.digest}.npz"
        try:
            with np.load(self.path, allow_pickle=False) as saved:
                self.arrays = dict(saved)
        except (OSError, ValueError, EOFError, BadZipFile):
            checkpoint = self.path.with_suffix(".pt")
            self.arrays = self.region.train(checkpoint, progress)
            with staged(self.path) as staging:
                np.savez(staging / "weights.npz", **self.arrays)  # type: ignore[arg-type]
                patiently((staging / "weights.npz").replace, self.path)
            checkpoint.unlink()

    def work(self, basin: Basin) -> Work:
        if basin.name in self.region.failures:
            raise HydrokeError(self.region.failures[basin.name])
        networks = self.region.networks_of(basin.name, self.arrays)
        reference = None
        if not self.settings.recipe.is_made_of_stores:  # whose weights are the basin's own, and few
            shared = self.region.untrained
            reference = reference_to(
                self.path, shared.constants(shared.attributes.loc[[basin.name]]).iloc[0].to_dict()
            )
        return partial(_regional_study, basin, self.settings, networks, reference)


def _regional_study(
    basin: Basin, settings: Settings, networks: BasinNetworks, reference: Tree | None
) -> tuple[Result, Tree]:
    with one_thread():
        _, calibrations = calibrate_for_study(basin, settings.model, asdict(settings), silent)
        study = networks.judge(settings, calibrations)
    return study, with_reference(to_tree(study), reference) if reference else to_tree(study)


class UserNetworkPlan(Plan):
    """Networks that were trained elsewhere are examined. `network_in` gives them as they are run in one basin."""

    shares_networks = True

    def __init__(
        self, basins: Basins, settings: Settings, network_in: Callable[[Basin], UserNetwork], title: str
    ) -> None:
        super().__init__(basins, settings)
        self.network_in = lru_cache(1)(network_in)  # a basin's digest and its work both need it
        self.title = title

    @property
    def description(self) -> str:
        return f"Network: {self.title}."

    def networks_digest(self, basin: Basin) -> str:
        return hashlib.sha256(self.network_in(basin).fingerprint()).hexdigest()[:16]

    def work(self, basin: Basin) -> Work:
        return partial(_examination, basin, self.settings, self.network_in(basin))


def _examination(basin: Basin, settings: Settings, network: UserNetwork) -> tuple[Result, Tree]:
    assert settings.train is not None and settings.test is not None
    networks = network.networks
    if settings.device != "cpu":
        networks = [copy_of(one).to(settings.device) for one in networks]
    with one_thread():
        _, calibrations = calibrate_for_study(basin, settings.model, asdict(settings), silent)
        found = examine(
            networks,
            network.inputs,
            calibrations,
            observed=basin.table["flow"],
            train=settings.train,
            test=settings.test,
            layer=network.layers,
            window=network.window,
            declare=network.declare,
            forward=network.forward,
            controls=settings.controls,
            laws=settings.laws,
            seed=settings.seed,
            name=basin.name,
        )
    if found.metrics is None:
        raise HydrokeError(
            "No training day or no test day has the flow of the river, the network and every model."
        )
    if network.design and found.description:
        found = replace(found, description=replace(found.description, design=network.design))
    return found, to_tree(found) | {"settings": asdict(settings)}
