import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from satwarden._accelerator import _blas, on_one_blas_thread

SCRIPT = """
import jax, satwarden.models.model
print(jax.config.values["jax_platforms"], jax.config.values["jax_default_device"])
"""


@pytest.mark.parametrize(("asked", "opened"), [("", "cpu"), ("cuda", "cuda,cpu")])
def test_work_stays_on_the_processor_and_a_gpu_is_opened_only_on_request(asked, opened):
    """With `cuda` asked for and absent, this also shows that importing the models starts no device."""
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | {"JAX_PLATFORMS": asked}, capture_output=True
    )
    assert done.stdout.decode().split() == [opened, "cpu"], done.stderr


def test_blas_has_one_thread_during_the_work_and_its_own_number_after_an_error():
    def threads():
        return [library.get_num_threads() for library in _blas()]

    with threadpool_limits(2, "blas"):
        before = threads()
        assert 2 in before  # not all: the BLAS that comes with Aer is built without threads
        assert set(on_one_blas_thread(threads)()) == {1}
        with pytest.raises(ZeroDivisionError):
            on_one_blas_thread(lambda: 1 / 0)()
        assert threads() == before
