"""Yamcs: telemetry and commands come in, and alarms and approved procedures go out.

`server` alone speaks to Yamcs. A `link` keeps one satellite in step with it, through `downlink`, `alarms` and `uplink`.
`fetching` saves history for `fit`, and `watching` drives a link for a run folder, as the service does for its own.
"""

from importlib.util import find_spec

from satwarden.errors import InputError

if find_spec("yamcs") is None:
    raise InputError("Yamcs needs an extra. In satwarden's folder, run: pip install '.[yamcs]'")
