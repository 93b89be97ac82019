"""The `structrl` command. Torch is imported only by the subcommands that need it."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import structrl
from structrl.catalog import BLOCKS, KINDS
from structrl.config import files
from structrl.errors import UserError, suggestion

TRAIN_OPTIONS = ("--out", "--seed", "--steps", "--device")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        overrides = _take_overrides(words) if words[:1] == ["train"] else {}
        arguments = _parser().parse_args(words, Namespace(overrides=overrides))
        return int(arguments.command(arguments) or 0)
    except UserError as error:
        print(f"structrl: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> ArgumentParser:
    parser = ArgumentParser("structrl", description="Blocks and recipes for structured RL.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, epilog: str | None = None) -> ArgumentParser:
        text = run.__doc__
        added = commands.add_parser(
            name, help=text, description=text, epilog=epilog, allow_abbrev=False
        )
        added.set_defaults(command=run)
        return added

    train = command("train", _train, "Set any key of the recipe with --dotted.key VALUE.")
    train.add_argument("agent", metavar="AGENT", help="a recipe's name or a file's path")
    train.add_argument("task", metavar="TASK", help="the same, or a Gymnasium id")
    train.add_argument(
        "layers", metavar="LAYER", nargs="*", default=[], help="more recipes, or 'paper'"
    )
    train.add_argument("--out", metavar="DIR", help="a new directory (default: one under runs/)")
    train.add_argument("--seed", metavar="N", type=files.parse_value, help="default: 0")
    train.add_argument("--steps", metavar="N", type=files.parse_value, help="environment steps")
    train.add_argument("--device", metavar="D", help="default: cpu")

    resume = command("resume", _resume)
    resume.add_argument("--steps", metavar="N", type=files.parse_value, help="a new length in all")

    evaluate = command("eval", _evaluate)
    evaluate.add_argument("--episodes", metavar="N", type=int, default=500, help="default: 500")
    evaluate.add_argument(
        "--split", choices=("train", "test"), default="test", help="default: test"
    )
    evaluate.add_argument("--seed", metavar="N", type=int, default=0, help="default: 0")
    evaluate.add_argument("--device", metavar="D", default="cpu", help="default: cpu")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    sweep = command("sweep", _sweep, "Exits with status 1 if a run fails.")
    sweep.add_argument("file", metavar="FILE", help="or the name of one of our sweeps")
    sweep.add_argument("--out", metavar="DIR", help="default: runs/, and the file's name")
    sweep.add_argument(
        "--address", metavar="RAY_ADDRESS", help="default: this machine, without Ray"
    )
    sweep.add_argument("--workers", metavar="N", type=int, help="default: one for each core")

    report = command("report", _report)
    report.add_argument("runs", metavar="DIR", nargs="+", help="a run, or a folder of them")
    report.add_argument("--out", metavar="FILE.html", help="default: report.html, in a lone DIR")
    report.add_argument("--export", metavar="DIR", help="for figures as PDF and tables as CSV")

    for opener in (resume, evaluate):
        opener.add_argument("run", metavar="DIR", help="a run's directory")
    for opener in (resume, evaluate, report):
        opener.add_argument(
            "--allow", metavar="MODULE", action="append", default=[], help="a module it may import"
        )

    check = command("check", _check, "Exits with status 1 if a property fails.")
    check.add_argument("block", metavar="MODULE.CLASS", help="or the name of one of our blocks")
    check.add_argument("--as", dest="kind", required=True, choices=KINDS)
    check.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="an argument of the class"
    )

    command("list", _list)
    return parser


def _take_overrides(words: list[str]) -> dict[str, Any]:
    """Remove each `--dotted.key VALUE` from `words`, since argparse cannot know the keys."""
    overrides: dict[str, Any] = {}
    remaining, options = iter(words[1:]), []
    del words[1:]
    for word in remaining:
        key, equals, value = word.partition("=")
        if not key.startswith("--") or key == "--help":
            words.append(word)
            continue
        if "." not in key and key not in (*TRAIN_OPTIONS, "--bonus", "--learner", "--replay"):
            hint = suggestion(key, (*TRAIN_OPTIONS, "--dotted.key"))
            raise UserError(f"unknown option {key}. {hint}")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise UserError(f"{key} needs a value")
        if key in TRAIN_OPTIONS:
            options.append(f"{key}={value}")
        else:
            overrides[key[2:]] = files.parse_value(value)
    # Argparse loses track of the layers when an option stands among them.
    words += options
    return overrides


def _train(arguments: Namespace) -> None:
    """Train an agent on a task, and print the run's directory."""
    run = structrl.train(
        arguments.agent,
        arguments.task,
        *arguments.layers,
        out=arguments.out,
        seed=arguments.seed,
        steps=arguments.steps,
        device=arguments.device,
        overrides=arguments.overrides,
    )
    _report_done(run)


def _resume(arguments: Namespace) -> None:
    """Go on from a run's last checkpoint, or extend a finished run."""
    _report_done(structrl.resume(arguments.run, steps=arguments.steps, allow=arguments.allow))


def _report_done(run: Path) -> None:
    from structrl.runs.directory import RunDirectory

    print(f"Done. To score it: {RunDirectory(run).command('eval')}", file=sys.stderr)
    print(run)


def _evaluate(arguments: Namespace) -> None:
    """Score a run's agent."""
    result = structrl.evaluate(
        arguments.run,
        episodes=arguments.episodes,
        split=arguments.split,
        seed=arguments.seed,
        allow=arguments.allow,
        device=arguments.device,
    )
    if arguments.json:
        print(json.dumps(result._asdict()))
        return
    print(f"{result.episodes} {arguments.split} episodes")
    scores = {
        "mean return": result.mean_return,
        "success rate": result.success_rate,
        "slot ARI": result.slot_ari,
    }
    for name, score in scores.items():
        if score is not None:
            print(f"  {name:<14}{score:.3f}")


def _sweep(arguments: Namespace) -> int:
    """Train and score every run of a sweep's file, and print its folder."""
    folder, failures = structrl.sweep(
        arguments.file, out=arguments.out, address=arguments.address, workers=arguments.workers
    )
    for run, failure in failures.items():
        print(f"structrl: {run} failed: {failure}", file=sys.stderr)
    print(folder)
    return 1 if failures else 0


def _report(arguments: Namespace) -> None:
    """Write curves, statistics and pictures to one HTML file, and print its path."""
    # Gymnasium draws with pygame, which would look for a display and print errors if there is none.
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    runs, out, export = arguments.runs, arguments.out, arguments.export
    print(structrl.report(*runs, out=out, export=export, allow=arguments.allow))


def _check(arguments: Namespace) -> int:
    """Test whether a block keeps its protocol's promises."""
    from structrl.checking import check_class

    given = {}
    for pair in arguments.set:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--set takes NAME=VALUE, not {pair!r}")
        given[name] = files.parse_value(value)
    return 0 if check_class(arguments.block, arguments.kind, given) else 1


def _list(_: Namespace) -> None:
    """List the recipes and the blocks."""
    kinds: tuple[files.Kind, ...] = ("agents", "tasks", "sweeps")
    sections = {
        kind.title(): {name: files.summary(path) for name, path in files.built_in(kind).items()}
        for kind in kinds
    } | {
        "Layers": {"paper": "The published sizes and settings, which are slow on a CPU."},
        "Blocks": {package: ", ".join(names) for package, names in BLOCKS.items()},
    }
    for title, rows in sections.items():
        width = max(map(len, rows))
        print(title, *(f"  {name:<{width}}  {text}" for name, text in rows.items()), sep="\n")
