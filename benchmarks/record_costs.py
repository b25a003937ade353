"""What the record adds to the engine and the report, in time and on disk, on simulated telemetry at 1 Hz.

    python benchmarks/record_costs.py
    python benchmarks/record_costs.py --stream-days 365    # also one long triage; needs 15 GB of disk

Time is that of the whole call, less the time inside `engine.step`, the report and the reading of input.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import satwarden
from satwarden import engine, report, simulator
from satwarden.ingest import open_telemetry
from satwarden.monitor import live

DAY_S = 86_400
elsewhere_s = np.zeros(2)


def clocks_s() -> np.ndarray:
    """Wall time includes waiting for the disk; processor time stays true on a busy machine."""
    return np.array([time.perf_counter(), time.process_time()])


def leave_out(owner: object, name: str) -> None:
    call = getattr(owner, name)

    def timed(*arguments, **options):
        elsewhere_s[:] -= clocks_s()
        result = call(*arguments, **options)
        elsewhere_s[:] += clocks_s()
        return result

    setattr(owner, name, timed)


def cost_ms(work: Callable[[int], object], repeats: int) -> dict[str, float]:
    """Medians, after one call to warm up."""
    costs_s = []
    for repeat in range(repeats + 1):
        before_s, began_s = elsewhere_s.copy(), clocks_s()
        work(repeat)
        whole_s = clocks_s() - began_s
        costs_s.append([*whole_s, *(whole_s - (elsewhere_s - before_s))])
    medians_ms = np.round(1e3 * np.median(costs_s[1:], axis=0), 3).tolist()
    return dict(zip(["whole_wall", "whole_cpu", "own_wall", "own_cpu"], medians_ms, strict=True))


def times(model, flight, scratch: Path) -> dict:
    for owner, name in [
        (engine, "step"),
        (report, "render"),
        (report.Digest, "add"),
        (live, "read_telemetry"),
        (live, "read_commands"),
    ]:
        leave_out(owner, name)
    telemetry, commands, monitor = flight.telemetry, flight.commands, satwarden.Monitor(model)
    short, long, frames = open_telemetry(telemetry[:2500]), open_telemetry(telemetry[:200_000]), telemetry.frame
    rows, none = [frames[row] for row in range(3001)], commands.frame[:0]

    def append(repeat: int) -> None:
        satwarden.triage(telemetry[200_000 + 600 * repeat :][:600], None, commands, scratch / "long-0", append=True)

    return {
        "triage of 2,500 frames": cost_ms(
            lambda n: satwarden.triage(short, model, commands, scratch / f"short-{n}"), 15
        ),
        "triage of 200,000 frames": cost_ms(
            lambda n: satwarden.triage(long, model, commands, scratch / f"long-{n}"), 2
        ),
        "append of 600 frames to that": cost_ms(append, 9),
        "push of one frame": cost_ms(lambda n: monitor.push(rows[n]), 1500),
        "push of one frame with commands": cost_ms(lambda n: monitor.push(rows[1501 + n], none), 1499),
    }


def growth(model, flight, run: Path, passes_a_day: int = 16) -> dict:
    frames = DAY_S // passes_a_day
    for first in range(0, len(flight.telemetry), frames):
        outcome = satwarden.triage(
            flight.telemetry[first : first + frames], model, flight.commands, run, append=first > 0
        )
    days = len(flight.telemetry) / DAY_S
    bookmarks = {path.name.split("-")[0] for path in run.glob("states/*.digest")}
    cached = [path for path in run.glob("states/*") if path.name.split("-")[0] in bookmarks]

    def megabytes(paths) -> float:
        return sum(path.stat().st_size for path in paths) / 1e6

    return {
        "incidents": len(outcome.incidents),
        "log_mb_a_day": round(megabytes([run / "audit.db"]) / days, 3),
        "waypoints_mb_a_day": round(megabytes(set(run.glob("states/*")) - set(cached)) / days, 3),
        "input_mb_a_day": round(megabytes(run.glob("input/*")) / days, 1),
        "bookmarks_mb": round(megabytes(cached), 1),
    }


def stream(model, days: int, scratch: Path) -> dict:
    craft = simulator.Simulator(seed=2, cadence_s=1)
    (scratch / "days").mkdir()
    for day in range(days):
        craft.advance(DAY_S)[0].telemetry.frame.write_parquet(scratch / "days" / f"{day:03d}.parquet")
    model.save(scratch / "model")
    line = [sys.executable, "-m", "satwarden", "triage", "days", "--model", "model", "--out", "streamed"]
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(line, cwd=scratch, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return {"days": days, "wall_s": round(time.perf_counter() - began), "peak_mb": round(usage.ru_maxrss / 1000)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stream-days", type=int)
    parser.add_argument("--model", type=Path, help="one fitted to the simulator at 1 Hz, to save fitting another")
    args = parser.parse_args()
    healthy, flight = (simulator.simulate(hours=hours, seed=hours, cadence_s=1) for hours in (24, 72))
    mission = simulator.mission()
    model = satwarden.load(args.model) if args.model else satwarden.fit(healthy.telemetry, mission, healthy.commands)
    print(json.dumps({"channels": len(flight.telemetry.channels)}))
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(times(model, flight, Path(folder))), flush=True)
        print(json.dumps(growth(model, flight, Path(folder, "passes"))), flush=True)
        if args.stream_days:
            print(json.dumps(stream(model, args.stream_days, Path(folder))))
