"""`satwarden quantum`."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satwarden.cli import terminal
from satwarden.cli.audit import Person, RunFolder, person
from satwarden.cli.feedback import IncidentId
from satwarden.errors import InputError
from satwarden.writing import require_room

if TYPE_CHECKING:
    import numpy as np

    from satwarden.quantum import Cost, FeatureMap

app = typer.Typer(help="Run the kernel and estimates as quantum circuits.", no_args_is_help=True, rich_markup_mode=None)

_BACKENDS = "ideal, aer:DEVICE or runtime:DEVICE. A DEVICE such as fake_guadalupe is a local snapshot."
_MOST_FILE_BYTES = 100_000_000

BackendName = Annotated[str, typer.Option("--backend", help=_BACKENDS)]
Shots = Annotated[int, typer.Option(min=1, help="For each circuit.")]
MaxShots = Annotated[int | None, typer.Option(min=0, help="The budget, in all. A real device needs one.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="State the cost, and send nothing.")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**31, help="For a simulator. Default: fresh shots.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def kernel(
    x: Annotated[Path, typer.Argument(metavar="X.csv", help="Angles in radians: a column a qubit, and no header.")],
    y: Annotated[Path | None, typer.Argument(metavar="[Y.csv]", help="Default: the rows of X.")] = None,
    layers: Annotated[int, typer.Option(min=1, help="Of the ZZ map, each of which uploads the data again.")] = 1,
    model: Annotated[Path | None, typer.Option(help="Use this model's feature map.")] = None,
    backend: Annotated[str, typer.Option(help=f"exact, {_BACKENDS}")] = "exact",
    shots: Shots = 1024,
    max_shots: MaxShots = None,
    dry_run: DryRun = False,
    seed: Seed = None,
) -> None:
    """Print the kernel matrix between rows of angles, as CSV.

    \b
    Example: satwarden quantum kernel angles.csv --layers 2 --backend ideal
    """
    import numpy as np

    from satwarden import quantum

    if model and layers > 1:
        raise InputError("A model's feature map has its own layers. Give --model or --layers, not both.")
    rows, others = _angles(x), _angles(y) if y else None
    feature_map = _map_of(model) if model else quantum.FeatureMap.zz(rows.shape[1], layers)
    if backend == "exact":
        exact = feature_map.kernel if model or layers > 1 else quantum.kernel
        matrix = exact(rows, rows if others is None else others)
    else:
        on, told = quantum.open_backend(backend, seed), _stating(dry_run)
        found = quantum.sampled_kernel(
            rows, others, on, feature_map=feature_map, shots=shots, max_shots=max_shots, on_cost=told
        )
        matrix = found.rescaled if found.repaired is None else found.repaired
    np.savetxt(sys.stdout, matrix, "%.15g", ",")


@app.command()
def validate(
    subject: Annotated[Path, typer.Argument(metavar="RUN|MODEL", help="A run takes up the band, and logs it.")],
    backend: BackendName = "ideal",
    out: Annotated[Path | None, typer.Option(help="Write a new model that starts with the band.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Write over an earlier model.")] = False,
    prototypes: Annotated[int, typer.Option(help="How many of the 64 to run against each other.")] = 16,
    shots: Shots = 1024,
    max_shots: MaxShots = None,
    dry_run: DryRun = False,
    seed: Seed = None,
    by: Person = None,
    as_json: AsJson = False,
) -> None:
    """Measure the kernel's noise on a back end, and widen the novelty band by it.

    \b
    Example: satwarden quantum validate run --backend aer:fake_guadalupe
    """
    if out:
        require_room(out, replace)
    from satwarden import quantum, validation

    on, told = quantum.open_backend(backend, seed), _stating(dry_run)
    found = validation.validate(
        subject, on, prototypes=prototypes, shots=shots, max_shots=max_shots, on_cost=told, by=person(by)
    )
    if out:
        found.model.save(out)
    if as_json:
        typer.echo(json.dumps(found.to_dict(), indent=2))
        return
    errors = "{raw:.4f} raw, {rescaled:.4f} rescaled and {repaired:.4f} repaired; shots alone explain {shots:.4f}"
    terminal.say(f"RMS error of the fidelities: {errors.format_map(found.errors)}.")
    terminal.say(
        f"Variance {found.noise.variance:.2g}: the band is {found.noise.band:.3f} either side of the threshold."
    )
    if subject.is_dir():
        terminal.say(f"{subject} has logged it, and refers novelty in that band to a person from now on.")
    if out:
        terminal.say(f"Wrote {out}: model {found.model.id[:12]}.")
    elif not subject.is_dir():
        terminal.say("The model is unchanged. Give --out to write one with this band.")


@app.command()
def export(model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `fit`.")]) -> None:
    """Print a model's feature map as OpenQASM 3, whose inputs are the angles.

    \b
    Example: satwarden quantum export sat.model
    """
    from satwarden.quantum import to_circuit
    from satwarden.quantum.extra import need

    typer.echo(need("qiskit.qasm3").dumps(to_circuit(_map_of(model))), nl=False)


@app.command()
def tail(
    run: RunFolder,
    incident: IncidentId,
    backend: BackendName = "ideal",
    out: Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Also plot error against queries.")] = None,
    rare: Annotated[float, typer.Option(help="Causes less likely than this belong to the tail.")] = 0.05,
    power: Annotated[int, typer.Option(help="The most Grover steps in a circuit.")] = 8,
    shots: Shots = 4000,
    max_shots: MaxShots = None,
    dry_run: DryRun = False,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the mass on an incident's unknown and rare causes, by amplitude estimation.

    \b
    Example: satwarden quantum tail run sat-0001 --out tail.html
    """
    from satwarden import quantum, tails

    diagnosis, on, told = tails.read_diagnosis(run, incident), quantum.open_backend(backend, seed), _stating(dry_run)
    found = tails.estimate_tail(
        diagnosis, on, out, rare=rare, power=power, shots=shots, max_shots=max_shots, on_cost=told
    )
    if as_json:
        typer.echo(found.model_dump_json(indent=2))
        return
    estimate = "{mass:.5f}, with a 95% interval of {low:.5f} to {high:.5f}, from {queries:,} queries"
    terminal.say(f"Estimate: {estimate.format_map(found.estimate.model_dump())}.")
    terminal.say(f"Exact sum, which decisions use: {found.exact:.5f}.")
    if out:
        terminal.say(f"Page: {out}")


def _stating(dry_run: bool) -> Callable[[Cost], None]:
    def state(cost: Cost) -> None:
        typer.echo(terminal.plain(cost.describe()), err=not dry_run)
        if dry_run:
            raise typer.Exit

    return state


def _map_of(model: Path) -> FeatureMap:
    from satwarden.model import load

    return load(model).detector.perception.regimes.feature_map


def _angles(path: Path) -> np.ndarray:
    import numpy as np

    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise InputError(f"{path}: over {_MOST_FILE_BYTES:,} bytes. Give fewer rows.")
        with warnings.catch_warnings(action="error"):  # NumPy only warns of an empty file
            angles = np.loadtxt(path, delimiter=",", quotechar='"', comments=None, ndmin=2, encoding="utf-8-sig")
        return np.asarray_chkfinite(angles)
    except (OSError, ValueError, UserWarning) as error:
        cause = terminal.plain(str(error).rstrip("."))
        raise InputError(f"{path}: {cause}. Give UTF-8 rows of numbers between commas, with no header.") from error
