"""`pytest -p quartile.pytest_plugin` runs a test suite that was written for TessellateIPU."""

from typing import Any

from . import install

# On import, as a suite's `conftest.py` is read before any hook could do it.
install()


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--codelets", action="append", metavar="DIR", help="a folder whose C++ vertices may be compiled")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "ipu_hardware: a test that needs cycle counts, which the simulator has")
    if folders := config.getoption("codelets"):
        install(codelets=folders)
