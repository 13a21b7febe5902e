"""Devices, threads and seeds: what every long computation shares."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from hydroke_torch.errors import HydrokeError, require_within

Device = str | torch.device


_GENERATOR_LOCK = threading.RLock()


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


@contextmanager
def exact_inference() -> Iterator[None]:
    """How networks are run to be judged: on one thread, without gradients, and on a GPU in full float32."""
    on_gpu = _without_tf32() if torch.cuda.is_initialized() else nullcontext()
    with one_thread(), torch.no_grad(), on_gpu:
        yield


@contextmanager
def _without_tf32() -> Iterator[None]:
    """By default cuDNN keeps three digits. That blurs small effects, and no fast route then agrees with the plain one."""
    cudnn: Any = torch.backends.cudnn
    before = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    try:
        # The newer switches alone would make `cudnn.flags` raise in a user's network.
        cudnn.allow_tf32 = False
        yield
    finally:
        cudnn.allow_tf32 = before == ("tf32", "tf32")
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = before


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators, which initialisation and dropout draw from, and put them back afterwards."""
    gpus = [device.index] if device and device.type == "cuda" else []
    with _GENERATOR_LOCK, torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield
