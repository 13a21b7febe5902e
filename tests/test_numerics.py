from conftest import run_python


def test_kernels_run_where_no_cache_can_be_written():
    code = """
import numba.core.caching as caching
caching.CacheImpl._locator_classes = []  # what numba is left with when no folder is writable
import numpy as np
from hydroke_torch.models.extensions import run_snow
print(run_snow(0.0, 3.0, np.full((1, 1), 4.0), np.full((1, 1), -9.0), np.zeros(1))[1].item())
"""
    assert run_python("-c", code).stdout.strip() == "4.0"
