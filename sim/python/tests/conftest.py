import os
import subprocess
import sys
import textwrap
import zlib

import numpy as np
import pytest

# For JAX's own answers on meshes. It is read when JAX is first imported.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "8")


@pytest.fixture
def random(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def python(tmp_path):
    """Runs Python in a process of its own on a script, for whatever changes JAX or needs it to be absent."""

    def run(script, *options, name="script.py", arguments=(), status=0, **variables):
        if script is not None:
            (tmp_path / name).write_text(textwrap.dedent(script).lstrip("\n"))
        command = [sys.executable, *options, name, *arguments]
        environment = {name: value for name, value in os.environ.items() if name != "JAX_NUM_CPU_DEVICES"} | variables
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
