"""What `python -m quartile` can run: a file, a module, or a console command that a package has installed."""

import importlib.metadata
import importlib.util
import os
import runpy
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .errors import InvalidError


@dataclass(frozen=True)
class Program:
    """Nothing of it is imported until it runs, as `install` must come first."""

    name: str
    start: Callable[[], object]
    # Its own, whose C++ vertices may be compiled.
    folders: Sequence[str]
    files: Sequence[str] = ()

    def run(self, arguments: Sequence[str]) -> None:
        sys.argv = [self.name, *arguments]
        try:
            self.start()
        except Exception as error:
            # As Python would show it, and before the summary.
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
                frames = frames.tb_next
            sys.excepthook(type(error), error.with_traceback(frames), frames)
            sys.exit(1)


def _package_folders(module: str) -> list[str]:
    package = module.partition(".")[0]
    spec = importlib.util.find_spec(package) if package else None
    if spec is None:
        raise InvalidError(f"there is no module {module}")
    folders = spec.submodule_search_locations or [os.path.dirname(spec.origin or "")]
    return [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]


def module(name: str) -> Program:
    return Program(name, lambda: runpy.run_module(name, run_name="__main__", alter_sys=True), _package_folders(name))


def script_or_command(name: str) -> Program:
    # The file that an installer makes for a command is in a folder of programs, and not in its package.
    for command in importlib.metadata.entry_points(group="console_scripts", name=os.path.basename(name)):
        if (
            not os.path.isfile(name)
            and name == command.name
            or os.path.dirname(os.path.abspath(name)) == sysconfig.get_path("scripts")
        ):
            return _command(command)
    if not os.path.isfile(name):
        raise InvalidError(f"there is no script or console command {name}; for a module, put -m before it")

    def start() -> None:
        sys.path[0] = os.path.dirname(os.path.abspath(name))
        runpy.run_path(name, run_name="__main__")

    return Program(name, start, [os.path.dirname(os.path.realpath(name))], [name])


def _command(command: importlib.metadata.EntryPoint) -> Program:
    return Program(command.name, lambda: sys.exit(command.load()()), _package_folders(command.module))
