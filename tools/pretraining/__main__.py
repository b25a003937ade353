from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from satwarden._packing import pack
from tools.pretraining.cases import Cases, generate
from tools.pretraining.recipe import pretrain

SYSTEMS, STEPS = 2400, 12_000
FIRST_SEED = 500_000


def rebuild(
    out: Annotated[Path, typer.Argument(help="Such as src/satwarden/models/diagnosis/weights.safetensors.")],
    systems: Annotated[int, typer.Option(min=2)] = SYSTEMS,
    steps: Annotated[int, typer.Option(min=20)] = STEPS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train the diagnosis network on synthetic systems. The defaults give the shipped weights."""
    if not out.parent.is_dir():
        raise typer.BadParameter(f"{out.parent} is no folder.")
    network = pretrain(_simulated(FIRST_SEED + seed * 1_000_000, systems), steps, seed, typer.echo)
    out.write_bytes(pack(replace(network, recipe=f"--systems {systems} --steps {steps} --seed {seed}")))


def _simulated(first_seed: int, systems: int) -> list[Cases]:
    made = []
    for number in range(systems):
        made.append(generate(first_seed + number))
        if len(made) % 100 == 0:
            typer.echo(f"Simulated {len(made)} of {systems} systems")
    return made


if __name__ == "__main__":
    typer.run(rebuild)
