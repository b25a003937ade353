"""What a report costs: a short run, and a long one at 1 Hz with a storm of incidents.

Usage: python benchmarks/report.py [DAYS] [MODEL]. The long run repeats one judged stretch, so the engine is not timed.
"""

import sys
import time
import tracemalloc
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

import satwarden
from satwarden import engine, packing, report, simulator
from satwarden.telemetry import Telemetry, microseconds, moment

FRAMES, CHUNK = 2500, 65_536
days = int(sys.argv[1]) if len(sys.argv) > 1 else 365
healthy = simulator.simulate(12)
if len(sys.argv) > 2:
    model = satwarden.load(sys.argv[2])
else:
    model = satwarden.fit(healthy.telemetry, simulator.mission(), healthy.commands)
flight = simulator.simulate(FRAMES / 360, seed=1, faults=[simulator.Fault("bearing_friction", "wheel_1", 14_400)])
_, (output,) = engine.step(model, engine.start(model, ["sat"]), [engine.Batch(flight.telemetry, flight.commands)])
latest = list({view.id: view for view in output.changes}.values())

spent_s = []
for _ in range(11):
    began_s = time.process_time()
    digest = report.Digest(model)
    digest.add(flight.telemetry, flight.commands, output)
    page = report.render(model, digest, latest, output.changes, output.notices)
    spent_s.append(time.process_time() - began_s)
print(f"{FRAMES} frames, {len(latest)} incidents: {len(page) / 1e6:.1f} MB")
print(f"  CPU: first {1e3 * spent_s[0]:.0f} ms, then {1e3 * np.median(spent_s[1:]):.0f} ms")

rows, incidents, digest, adding_s = np.arange(CHUNK) % FRAMES, [], report.Digest(model), 0.0
frame, trace = flight.telemetry.frame[rows], output.trace[rows]
tracemalloc.start()
for first in range(0, days * 86_400, CHUNK):
    time_us = microseconds(latest[0].onset) + (first + np.arange(CHUNK)) * 10**6
    onset = moment(time_us[1000])
    times = {"onset": onset, "raised": onset, "updated": onset, "cleared": onset + timedelta(hours=10)}
    views = [latest[0].model_copy(update=times | {"id": f"sat-{first}", "score": 1 + first % 97})]
    chunk = Telemetry(frame.with_columns(time=pl.Series(time_us).cast(frame.schema["time"])))
    began_s = time.process_time()
    digest.add(chunk, None, replace(output, trace=replace(trace, time_us=time_us), changes=views))
    adding_s += time.process_time() - began_s
    incidents += views
peak_bytes = tracemalloc.get_traced_memory()[1]
tracemalloc.stop()
began_s = time.process_time()
page = report.render(model, digest, incidents)
print(f"{days} days at 1 Hz, {len(incidents)} incidents: {len(page) / 1e6:.1f} MB")
print(f"  CPU: digest {digest.frames.total / adding_s:,.0f} frames/s, page {time.process_time() - began_s:.2f} s")
print(f"  packed digest {len(packing.pack(digest)) / 1e6:.1f} MB, peak memory {peak_bytes / 1e6:.0f} MB")
