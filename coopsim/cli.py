"""The command line: parse, call the library, print. Each command imports what it needs."""

import os
import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from coopsim.errors import CoopsimError, RunStopped, one_line

app = typer.Typer(
    help="A Mesa laboratory for cooperation among language-model agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
personality = typer.Typer(help="List, create and probe personalities.", no_args_is_help=True)
app.add_typer(personality, name="personality")

Config = Annotated[str, typer.Argument(help="A config file, or the name of a preset.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write to.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; keys may be dotted."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show prompts and costs; call nothing.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write the data only.")]


@app.command()
def run(
    config: Config,
    assignments: Set = None,
    out: Out = None,
    dry_run: DryRun = False,
    no_report: NoReport = False,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Runs at a time.")] = None,
    executor: Annotated[
        str, typer.Option(metavar="local|ray", help="Where runs execute.")
    ] = "local",
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one part of a sweep.")
    ] = None,
) -> None:
    """Run a config or a preset, single or swept. The same command again resumes."""
    from coopsim.configs.study import parse_overrides
    from coopsim.runs import running, telling

    overrides = parse_overrides(assignments or ())
    if dry_run:
        print(telling.describe_estimate(running.prepare(config, overrides)))
        return
    result = running.run(
        config,
        out,
        overrides=overrides,
        report=not no_report,
        workers=workers,
        executor=executor,
        shard=shard,
    )
    print(telling.describe_result(result))


@app.command()
def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run or a sweep.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to rebuild it in.")],
    no_report: NoReport = False,
) -> None:
    """Rebuild a run from its journal, with no backend and no key."""
    from coopsim.runs import running, telling

    result = running.replay(folder, out, report=not no_report)
    print(f"Rebuilt from the journal, with no call made.\n{telling.describe_result(result)}")


def _say(line: str) -> None:
    print(f"coopsim: {one_line(line, 1500)}", file=sys.stderr, flush=True)


def main() -> None:
    warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
    resume = "To resume, run the same command again: coopsim " + shlex.join(sys.argv[1:])
    try:
        status = app(standalone_mode=False)
    except typer.Abort:
        status = 130
    except CoopsimError as error:
        stopped = isinstance(error, RunStopped)
        _say(f"stopped: {error}. Nothing is lost. {resume}" if stopped else str(error))
        status = error.exit_status
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer's own, for a wrong flag or argument
            raise
        if "Usage:" in (message := error.format_message()):
            print(message)
        else:
            _say(message)
        status = 2
    if status == 130:  # Ctrl-C, with calls perhaps still in flight: their threads must not hold us
        _say(f"interrupted. {resume}")
        sys.stdout.flush()
        os._exit(RunStopped.exit_status)
    sys.exit(status or 0)
