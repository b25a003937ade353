"""What the console's pages and plots cost the service, on the live demo's constellation.

Usage: python benchmarks/console.py [SATELLITES] [MODEL]. The model must be the simulator's.
Times are CPU, of server and client together.
"""

import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np

import satwarden
from satwarden.demo import live
from satwarden.service import console, server
from satwarden.service.api import create_app


def cost(client, path, between=lambda: None):
    spent_ms = []
    for _ in range(8):
        between()
        began_s = time.process_time()
        size = len(client.get(path).raise_for_status().content)
        spent_ms.append(1e3 * (time.process_time() - began_s))
    print(f"  {path}: {size / 1e3:.0f} kB, first {spent_ms[0]:.0f} ms, then {np.median(spent_ms[1:]):.0f} ms")


satellites = int(sys.argv[1]) if len(sys.argv) > 1 else 200
model = satwarden.load(sys.argv[2]) if len(sys.argv) > 2 else live.learn(lambda *_: None)
with tempfile.TemporaryDirectory() as state, live.launched(model, Path(state), satellites) as show:
    service, name = show.service, show.constellation.names[0]
    token = {"Authorization": f"Bearer {service.access.issue('benchmark', 'user', 'flight')[1]}"}
    app = console.mount(create_app(service))
    with server.running(app) as url, httpx.Client(base_url=url, headers=token, timeout=600, trust_env=False) as client:
        while any(satellite.due <= time.monotonic() for satellite in service.satellites):
            time.sleep(0.5)
        print(f"{satellites} satellites, {len(list(service.incidents()))} incidents")
        for path in ("/", "/queue", f"/incidents/{name}-0001"):
            cost(client, path)
        cost(client, f"/api/incidents/{name}-0001/plots", lambda: show.constellation.fly(service, 10))
