"""Kills a process that is appending passes to a run, again and again, and checks what each kill leaves.

    python benchmarks/record_crashes.py --kills 200
    python benchmarks/record_crashes.py --freezes 200
    unshare -rm sh -c 'mount -t tmpfs -o size=64m none /mnt && python benchmarks/record_crashes.py --fill /mnt'

After each kill the run must verify and hold every pass that was acknowledged. Once all passes are in, it must replay
and give the incidents of one uninterrupted triage. `--freezes` stops the process and checks a copy of
the folder, which is what a kill would have left, and spares the seconds that each new process takes to start. `--fill`
meets a full disk instead, on a small file system.
"""

import argparse
import json
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import satwarden
from satwarden import audit, runs, simulator
from satwarden.errors import RunError
from satwarden.runs import records

PASS_FRAMES = 200
ORDER = [0, 1, 3, 2, 4, 7, 5, 6, 8, 11, 10, 9]  # some passes come late


def prepare(scratch: Path, fitted: Path | None) -> None:
    healthy = simulator.simulate(hours=24)
    model = satwarden.load(fitted) if fitted else satwarden.fit(healthy.telemetry, simulator.mission())
    model.save(scratch / "model")
    fault = simulator.Fault("bearing_friction", "wheel_1", start_s=7200, size=0.5, duration_s=7200)
    frame = simulator.simulate(hours=7, seed=1, faults=[fault]).telemetry.frame
    for place, number in enumerate(ORDER):
        frame.slice(number * PASS_FRAMES, PASS_FRAMES).write_parquet(scratch / f"pass-{place:02d}.parquet")


def passes(scratch: Path) -> list[Path]:
    return sorted(scratch.glob("pass-*.parquet"))


def append(scratch: Path, place: int, run: Path) -> None:
    satwarden.triage(passes(scratch)[place], scratch / "model", out=run, append=run.exists())


def work(scratch: Path) -> None:
    """The child, which appends each pass whose number it reads. It warms up first, so that kills fall in the work."""
    with tempfile.TemporaryDirectory(dir=scratch) as warm:
        append(scratch, 0, Path(warm, "run"))
    print("ready", flush=True)
    for line in sys.stdin:
        began = time.perf_counter()
        append(scratch, int(line), scratch / "run")
        print(time.perf_counter() - began, flush=True)


@contextmanager
def worker(scratch: Path) -> Iterator[subprocess.Popen]:
    command = [sys.executable, __file__, "--child", str(scratch)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            yield child
        finally:
            child.kill()


def begin(child: subprocess.Popen, place: int, wait_s: float) -> bool:
    """Returns whether the pass was acknowledged within this time."""
    print(place, file=child.stdin, flush=True)
    return bool(select.select([child.stdout], [], [], wait_s)[0])


def check(run: Path, acknowledged: int) -> str:
    """Returns the state in which the run was found."""
    if not run.exists():
        assert not acknowledged
        return "not yet created"
    unfinished = bool(list(run.glob("*.next")) or list(run.glob("*-journal")))
    behind = audit.verify(run).behind
    with runs.open_run(run) as opened:
        held = sum(entry.record.intake["frames"] for entry in opened.store.entries(records.DumpRead))
        assert held == opened.timeline.frames
        assert held in (acknowledged * PASS_FRAMES, (acknowledged + 1) * PASS_FRAMES)
        assert json.loads((run / "incidents.json").read_text()) == [each.to_dict() for each in opened.incidents]
    if held > acknowledged * PASS_FRAMES:
        return "committed, pages one version behind" if behind else "committed, not acknowledged"
    return "in mid-write" if unfinished else "between writes"


def check_finished(scratch: Path, run: Path) -> None:
    runs.replay(run)
    expected = satwarden.triage(passes(scratch), scratch / "model").incidents
    with runs.open_run(run) as opened:
        found = opened.incidents
    assert [(i.raised, i.cleared, i.channels) for i in found] == [(i.raised, i.cleared, i.channels) for i in expected]
    shutil.rmtree(run)


def interrupt(scratch: Path, times: int, seed: int, kill: bool) -> Counter:
    chance, found, run = random.Random(seed), Counter(), scratch / "run"
    place, pass_s = 0, 0.2
    while found.total() < times:
        with worker(scratch) as child:
            while found.total() < times and child.poll() is None:
                if not begin(child, place, chance.uniform(0, 1.2 * pass_s)):
                    found[check(remains(child, run, kill), place)] += 1
                if child.poll() is None:
                    pass_s = (pass_s + float(child.stdout.readline())) / 2
                    place = (place + 1) % len(ORDER)
                    if not place:
                        check_finished(scratch, run)
    for rest in range(place, len(ORDER)):
        append(scratch, rest, run)
    check_finished(scratch, run)
    return found


def remains(child: subprocess.Popen, run: Path, kill: bool) -> Path:
    if kill:
        child.kill()
        child.wait()
        return run
    copy = run.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    child.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, child.pid, os.WSTOPPED)
    if run.exists():
        shutil.copytree(run, copy)
    child.send_signal(signal.SIGCONT)
    return copy


def fill(scratch: Path, small_disk: Path) -> Counter:
    """Tries each pass with no room, and then with ever more, until it fits."""
    run, ballast, failures = small_disk / "run", small_disk / "ballast", Counter()
    for place in range(len(passes(scratch))):
        for room in [0, *(int(4096 * 1.5**power) for power in range(25))]:
            ballast.write_bytes(bytes(max(0, shutil.disk_usage(small_disk).free - room)))
            try:
                append(scratch, place, run)
                break
            except RunError as error:
                failures["in the log" if "audit.db" in str(error) else "in a file"] += 1
                check(run, place)
            finally:
                ballast.unlink()
        check(run, place + 1)
    check_finished(scratch, run)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--freezes", type=int)
    parser.add_argument("--model", type=Path, help="one fitted to the simulator, to save fitting another")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fill", type=Path, metavar="FOLDER", help="an empty file system of at most 256 MB")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        work(args.child)
        return
    if args.fill and shutil.disk_usage(args.fill).total > 256 * 2**20:
        parser.error("--fill fills the whole file system, so it takes only one of at most 256 MB")
    with tempfile.TemporaryDirectory() as folder:
        prepare(scratch := Path(folder), args.model)
        if args.fill:
            found = fill(scratch, args.fill)
        else:
            found = interrupt(scratch, args.freezes or args.kills, args.seed, kill=not args.freezes)
    print(json.dumps({"survived": found.total(), "found": found}))


if __name__ == "__main__":
    main()
