"""The examples in the docstrings. They run in a process of their own, as some change JAX or the environment."""

import doctest
import inspect
import sys
from pathlib import Path

import jax
import numpy as np

import quartile
from quartile import tessellate

MODULES = [quartile.fp8, tessellate, tessellate.core, tessellate.lax, tessellate.linalg, tessellate.utils, quartile]
# Only JAX and quartile's own front end call these.
HOOKS = {"tree_flatten", "tree_unflatten", "exponent", "peaks_of", "Scales.check"}


def public_names(module):
    return [*module.__all__, *getattr(module, "_MODULES_THAT_NEED_JAX", [])]


def public_functions():
    found = {}
    for module in MODULES:
        for value in (getattr(module, name) for name in public_names(module)):
            members = [getattr(value, name) for name in dir(value)] if inspect.isclass(value) else [value]
            for function in members:
                is_function = inspect.isfunction(function) or inspect.ismethod(function)
                if is_function and not function.__name__.startswith("_") and function.__module__.startswith("quartile"):
                    found[function.__qualname__] = function
    return {name: function for name, function in found.items() if not {name, function.__name__} & HOOKS}


def names_in_examples():
    names = {name: getattr(module, name) for module in MODULES[1:-1] for name in public_names(module)}
    return names | {"jax": jax, "np": np, "quartile": quartile, "fp8": quartile.fp8}


def test_each_public_function_has_an_example():
    functions = public_functions()
    assert {"jit", "Report.html", "encode", "tile_map", "ipu_qr"} <= set(functions)
    assert [name for name, function in functions.items() if ">>>" not in (function.__doc__ or "")] == []


def test_the_examples_print_what_they_show(python):
    python(Path(__file__).read_text(encoding="utf-8"))


if __name__ == "__main__":
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for name, function in sorted(public_functions().items(), key=lambda item: item[0] == "install"):
        runner.run(doctest.DocTestParser().get_doctest(function.__doc__, names_in_examples(), name, None, 0))
    sys.exit(runner.failures > 0 or runner.tries == 0)
