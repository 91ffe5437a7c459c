import os
import re
import subprocess
from pathlib import Path

import jax
import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = os.environ.get("QUARTILE_COMMAND")


def examples(language, with_output_only=True):
    """A block of text that comes straight after an example is what that prints."""
    example = re.compile(rf"```{language}\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
    return [
        pytest.param(code, shown, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (code, shown) in enumerate(example.findall(page.read_text(encoding="utf-8")))
        if shown or not with_output_only
    ]


def assert_shows(shown, printed):
    """A line of three dots stands for any lines."""
    lines = (r"(?:.*\n)*" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines())
    assert re.fullmatch("".join(lines), printed), printed


@pytest.mark.parametrize("code, shown", examples("python", with_output_only=False))
def test_an_example_in_python_prints_what_the_docs_show(code, shown, python):
    assert_shows(shown, python(code, "-W", "error::UserWarning", name="model.py").stdout)


@pytest.mark.skipif(not COMMAND, reason="needs QUARTILE_COMMAND")
@pytest.mark.parametrize("code, shown", examples("sh"))
def test_commands_print_what_the_docs_show(code, shown, tmp_path):
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", code], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    assert_shows(shown, done.stdout)


@pytest.mark.skipif(not COMMAND, reason="needs a checkout that has been built")
@pytest.mark.parametrize("code, shown", examples("rust"))
def test_an_example_in_rust_is_one_of_the_crates_and_prints_what_the_docs_show(code, shown):
    [example] = [path for path in ROOT.glob("*/examples/*.rs") if path.read_text(encoding="utf-8").endswith(code)]
    command = ["cargo", "run", "--quiet", "--example", example.stem]
    assert_shows(shown, subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout)


@pytest.mark.parametrize("benchmark, count", [("against_chips", 3), ("systems", 4)])
def test_the_tables_against_hardware_are_what_the_benchmarks_print(python, benchmark, count):
    script = f"import runpy, sys; sys.path[0] = {str(ROOT / 'sim/benches')!r}; runpy.run_module({benchmark!r}, run_name='__main__')"
    tables = python(script).stdout.strip().split("\n\n")
    assert len(tables) == count
    manual = (ROOT / "docs/hardware.md").read_text(encoding="utf-8")
    for table in tables:
        if jax.__version_info__ >= (0, 11):
            # The manual has this row's bytes for the gradient as JAX 0.10 traces it. Its verdict is still compared.
            table = re.sub(r"(\| Training .*`).*", r"\1", table)
        assert table in manual, table
