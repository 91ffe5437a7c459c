"""`python -m quartile SCRIPT.py`: runs a TessellateIPU script unchanged, and then reports on what it ran."""

import argparse
import os
import sys
from dataclasses import dataclass
from typing import Any

from . import Codelets, Error, Report, __version__, _native
from ._figures import check_outputs
from ._scripts import Program, module, script_or_command

_MOST_SUMMARIES = 5


@dataclass
class _Calls:
    """Those of one function with one set of shapes."""

    name: str
    count: int
    last_report: Report


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m quartile", description=(__doc__ or "").partition(": ")[2])
    parser.add_argument("--version", action="version", version=f"quartile {__version__}")
    parser.add_argument("--device", default="gc200", help="gc200 (the default), gc2, bow or c600")
    parser.add_argument(
        "--host", default="warn", choices=["warn", "error", "allow"], help="for operations with no form on the tiles"
    )
    parser.add_argument("--html", metavar="FILE", help="write the page of the first function in the summary")
    parser.add_argument("--report", metavar="FILE", help="write its figures as JSON")
    parser.add_argument("--overwrite", action="store_true", help="let those replace a file that the script reads")
    parser.add_argument("--quiet", action="store_true", help="print no summary")
    cpp = parser.add_argument_group("C++ vertices", "Those in the script's own folder or package are allowed.")
    cpp.add_argument("--codelets", action="append", default=[], metavar="DIR", help="allow another folder")
    cpp.add_argument("--prefer-source", action="store_true", help="even where a built-in vertex has the name")
    cpp.add_argument("--codelet-branch", default="auto", choices=["auto", "plain", "ipu"], help="for __IPU__")
    cpp.add_argument("--codelet-checks", default="indices", choices=["lenient", "fast", "indices", "all"])
    cpp.add_argument("--codelet-costs", default="counted", choices=["counted", "declared"])
    cpp.add_argument("--codelet-timeout", default=Codelets.timeout, type=float, metavar="SECONDS")
    parser.add_argument("-m", dest="is_module", action="store_true", help="what follows is a module, as for python -m")
    parser.add_argument("script", help="a file, or the name of an installed console command")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    return parser


def _codelets(options: argparse.Namespace, program: Program) -> Codelets:
    folders = [*program.folders, *options.codelets]
    return Codelets(
        folders,
        options.prefer_source,
        options.codelet_branch,
        options.codelet_checks,
        options.codelet_timeout,
        options.codelet_costs,
    )


def _watch_reads() -> set[str]:
    """Returns a set that gains each file that Python opens to read from now on."""
    paths: set[str] = set()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int) and not arguments[2] & (os.O_WRONLY | os.O_TRUNC):
            paths.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(hook)
    return paths


def _module_files() -> list[str]:
    """Python does not open the source of a module whose bytecode it has cached."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str)]


def _summarise(ranked: list[_Calls]) -> str:
    if not ranked:
        return "quartile: nothing ran on the simulator. That takes a `jax.jit` of tile operations, or one for the IPU."
    parts = []
    for calls in ranked[:_MOST_SUMMARIES]:
        heading = f"the last of {calls.count:,} calls" if calls.count > 1 else "1 call"
        parts.append(f"quartile: {calls.name}, {heading}\n{calls.last_report}")
    if len(ranked) > _MOST_SUMMARIES:
        parts.append(f"quartile: and {len(ranked) - _MOST_SUMMARIES} more, with fewer cycles")
    return "\n\n".join(parts)


def _conclude(
    all_calls: list[_Calls], options: argparse.Namespace, outputs: list[tuple[str, str]], read: set[str]
) -> None:
    """A function that does not fit comes first, and then the costliest."""
    ranked = sorted(all_calls, key=lambda calls: (calls.last_report["fits"], -calls.last_report["cycles"]["total"]))
    sys.stdout.flush()
    if not options.quiet:
        print(f"\n{_summarise(ranked)}", file=sys.stderr)
    if not ranked or not outputs:
        return
    try:
        if not options.overwrite:
            check_outputs(outputs, [*read, *_module_files()])
        if options.html:
            ranked[0].last_report.html(options.html, overwrite=True)
        if options.report:
            ranked[0].last_report.json(options.report, overwrite=True)
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    try:
        program = module(options.script) if options.is_module else script_or_command(options.script)
    except Error as error:
        parser.error(str(error))
    for folder in options.codelets:
        if not os.path.isdir(folder):
            parser.error(f"--codelets: there is no folder {folder}")
    outputs = []
    for option in ("html", "report"):
        if getattr(options, option):
            # The script may change the working folder.
            path = os.path.abspath(getattr(options, option))
            setattr(options, option, path)
            if not os.path.isdir(os.path.dirname(path)) or os.path.isdir(path):
                parser.error(f"--{option}: cannot write {path}")
            outputs.append((f"--{option}", path))
    try:
        _native.check_outputs(outputs, [] if options.overwrite else [("the script", file) for file in program.files])
        from ._jax import function, install

        install.install(options.device, options.host, _codelets(options, program))
    except (ModuleNotFoundError, Error) as error:
        parser.error(str(error))

    by_plan: dict[int, tuple[object, _Calls]] = {}

    def record(called: Any, plan: object, report: Report) -> None:
        _, calls = by_plan.setdefault(id(plan), (plan, _Calls(called.name, 0, report)))
        calls.count += 1
        calls.last_report = report

    function.observers.append(record)
    read = _watch_reads() if outputs else set()
    try:
        program.run(options.arguments)
    except KeyboardInterrupt:
        by_plan.clear()
        options.quiet = True
        raise
    finally:
        _conclude([calls for _, calls in by_plan.values()], options, outputs, read)


if __name__ == "__main__":
    main()
