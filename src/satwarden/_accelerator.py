"""How the numerical libraries use the machine."""

import os
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import ParamSpec, TypeVar

import jax
from threadpoolctl import LibController, ThreadpoolController

from satwarden._home import home

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# For a program of many small steps, in which no minimum or maximum meets a NaN.
_QUICK = {
    "xla_cpu_use_fusion_emitters": False,  # the older code generator compiles in a third of the time
    "xla_cpu_enable_fast_min_max": True,
    "xla_cpu_prefer_vector_width": 512,
}
# XLA refuses an option that it does not know, and its options change between releases.
quick_jit = partial(jax.jit, compiler_options=_QUICK if jax.__version_info__ < (0, 11) else None)


def set_up_jax() -> None:
    _keep_to_the_processor()
    # Compiling takes longer than most runs, so programs are kept between processes, unless the user chose a place.
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(home() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def _keep_to_the_processor() -> None:
    """A GPU rounds differently, so its decisions would not replay elsewhere. Nor does it fit these models faster.

    It is not even opened, which would take memory from other work, unless `JAX_PLATFORMS` asks for it.
    """
    asked = [name for name in (jax.config.values["jax_platforms"] or "").split(",") if name]
    jax.config.update("jax_platforms", ",".join(dict.fromkeys([*asked, "cpu"])))
    jax.config.update("jax_default_device", "cpu")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def on_one_blas_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """How BLAS rounds depends on its number of threads, so whatever a decision rests on must be computed on one.

    The matrices here are small anyway: more threads gain nothing, and spin for minutes when the cores are busy.
    """

    @wraps(function)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        # `limit` would do the same, but describes every library each time, which a single frame notices.
        others = [(library, threads) for library in _blas() if (threads := library.get_num_threads()) != 1]
        try:
            for library, _ in others:
                library.set_num_threads(1)
            return function(*arguments, **options)
        finally:
            for library, threads in others:
                library.set_num_threads(threads)

    return limited


@cache
def _blas() -> list[LibController]:
    """Found once, since the search takes longer than a frame does."""
    return ThreadpoolController().select(user_api="blas").lib_controllers
