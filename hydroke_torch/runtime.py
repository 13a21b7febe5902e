"""Devices, threads and seeds: what every long computation shares."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from hydroke_torch.errors import HydrokeError, require_within

Device = str | torch.device


def resolve_device(device: Device) -> torch.device:
    """The CPU or a CUDA device that exists. There is no silent fallback."""
    kind, _, number = str(device).partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdigit()):
        raise HydrokeError(f"Unknown device {str(device)!r}. Use cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise HydrokeError(
            f"Device {device} is not available: torch {torch.__version__} sees "
            f"{torch.cuda.device_count()} CUDA devices. Use --device cpu."
        )
    return torch.device("cpu" if kind == "cpu" else device)


def spawn_seeds(seed: int, count: int) -> list[int]:
    """Independent seeds, so that studies with seeds 0 and 1 share no network."""
    require_within("The seed", seed, 0, 2**32 - 1)
    return np.random.SeedSequence(seed).generate_state(count).tolist()


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, then restore the caller's setting.

    Our matrices are too small to gain from more, torch's and numpy's pools fight over the cores,
    and the order of a threaded sum would make results depend on the number of cores.
    """
    threads = torch.get_num_threads()
    try:
        with threadpool_limits(1, user_api="blas"):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(threads)


_GENERATOR_LOCK = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators, which initialisation and dropout draw from, and put them back afterwards."""
    gpus = [device.index] if device and device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield
