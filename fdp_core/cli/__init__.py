"""The `fdp` command. Each subcommand imports torch only once its arguments have passed."""

import sys
from collections.abc import Callable
from typing import Any

import tyro

from fdp_core import __version__
from fdp_core.cli.ablate import Ablate
from fdp_core.cli.bench import Bench
from fdp_core.cli.doctor import Doctor
from fdp_core.cli.evaluate import Evaluate
from fdp_core.cli.export import Export
from fdp_core.cli.finetune import Finetune
from fdp_core.cli.predict import Predict
from fdp_core.cli.prepare import Prepare
from fdp_core.cli.scenarios import Scenarios
from fdp_core.cli.teach import Teach
from fdp_core.cli.train import Train
from fdp_core.program import program, unwinding_on_signals

_COMMANDS: dict[str, Callable[..., Any]] = {
    "predict": Predict,
    "eval": Evaluate,
    "scenarios": Scenarios,
    "finetune": Finetune,
    "train": Train,
    "prepare": Prepare,
    "teach": Teach,
    "ablate": Ablate,
    "export": Export,
    "bench": Bench,
    "doctor": Doctor,
}


def main(arguments: list[str] | None = None) -> None:
    if (sys.argv[1:] if arguments is None else arguments) == ["--version"]:
        print(f"fdp {__version__}")
        return
    with program("fdp"), unwinding_on_signals():
        command = tyro.extras.subcommand_cli_from_dict(
            _COMMANDS,
            prog="fdp",
            description="Future depth from one camera.",
            args=arguments,
            config=(tyro.conf.OmitArgPrefixes,),
        )
        command.run()
