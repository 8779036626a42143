import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from napari_cest.data.blas import serial_blas


def threads():
    return min(row["num_threads"] for row in threadpool_info() if row["user_api"] == "blas")


@pytest.mark.skipif(
    np.show_config("dicts")["Build Dependencies"]["blas"]["name"] == "accelerate",
    reason="Apple's BLAS has no thread limit",
)
def test_the_users_limit_returns_after_jobs_that_overlap():
    with threadpool_limits(2, "blas"):
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == 1
        assert threads() == 2
