"""JAX settings that every network shares."""

import jax

from satwarden.home import home


def set_up_jax() -> None:
    # Compiling takes longer than most runs, so programs are kept between processes, unless the user chose a place.
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(home() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
