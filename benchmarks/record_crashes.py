"""Kills a process that is appending passes to a run, again and again, and checks what each kill leaves.

    python benchmarks/record_crashes.py --kills 200
    unshare -rm sh -c 'mount -t tmpfs -o size=64m none /mnt && python benchmarks/record_crashes.py --fill /mnt'

After each kill the run must verify and hold every pass that was acknowledged. Once all passes are in, it must replay
and give the incidents of one uninterrupted triage. `--fill` meets a full disk instead, on a small file system.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import satwarden
from satwarden import audit, runs, simulator
from satwarden.errors import RunError
from satwarden.runs import records

PASS_FRAMES = 200
ORDER = [0, 1, 3, 2, 4, 7, 5, 6, 8, 11, 10, 9]  # some passes come late


def prepare(scratch: Path) -> None:
    healthy = simulator.simulate(hours=24)
    satwarden.fit(healthy.telemetry, simulator.mission()).save(scratch / "model")
    fault = simulator.Fault("bearing_friction", "wheel_1", start_s=7200, size=0.5, duration_s=7200)
    frame = simulator.simulate(hours=7, seed=1, faults=[fault]).telemetry.frame
    for place, number in enumerate(ORDER):
        frame.slice(number * PASS_FRAMES, PASS_FRAMES).write_parquet(scratch / f"pass-{place:02d}.parquet")


def passes(scratch: Path) -> list[Path]:
    return sorted(scratch.glob("pass-*.parquet"))


def append(scratch: Path, place: int, run: Path) -> None:
    satwarden.triage(passes(scratch)[place], scratch / "model", out=run, append=run.exists())


def work(scratch: Path, first: int) -> None:
    """The child. It warms up first, so that kills fall in the work and not in imports."""
    with tempfile.TemporaryDirectory(dir=scratch) as warm:
        append(scratch, 0, Path(warm, "run"))
    print("ready", flush=True)
    for place in range(first, len(passes(scratch))):
        append(scratch, place, scratch / "run")
        print(place, flush=True)


def kill_once(scratch: Path, first: int, delay_s: float) -> tuple[int, bool]:
    """Returns how many passes have been acknowledged, and whether the child was still at work."""
    command = [sys.executable, __file__, "--child", str(scratch), str(first)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout and child.stdout.readline() == "ready\n"
        time.sleep(delay_s)
        child.kill()
        acknowledged = first + len(child.stdout.read().split())
    assert child.returncode in (0, -9)
    return acknowledged, acknowledged < len(passes(scratch))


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


def kill(scratch: Path, kills: int, seed: int, longest_s: float = 0.5) -> Counter:
    chance, found, acknowledged = random.Random(seed), Counter(), 0
    while found.total() < kills:
        acknowledged, at_work = kill_once(scratch, acknowledged, chance.uniform(0, longest_s))
        state = check(scratch / "run", acknowledged)
        if at_work:
            found[state] += 1
        else:
            check_finished(scratch, scratch / "run")
            acknowledged = 0
    for place in range(acknowledged, len(passes(scratch))):
        append(scratch, place, scratch / "run")
    check_finished(scratch, scratch / "run")
    return found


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
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fill", type=Path, metavar="FOLDER", help="an empty file system of at most 256 MB")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        work(Path(args.child[0]), int(args.child[1]))
        return
    if args.fill and shutil.disk_usage(args.fill).total > 256 * 2**20:
        parser.error("--fill fills the whole file system, so it takes only one of at most 256 MB")
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        found = fill(Path(folder), args.fill) if args.fill else kill(Path(folder), args.kills, args.seed)
    print(json.dumps({"survived": found.total(), "found": found}))


if __name__ == "__main__":
    main()
