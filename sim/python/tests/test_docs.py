import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block of text that comes straight after an example is what that prints. A line of three dots stands for any lines.
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
EXAMPLES = [
    pytest.param(code, shown, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (code, shown) in enumerate(EXAMPLE.findall(page.read_text(encoding="utf-8")))
]


@pytest.mark.parametrize("code, shown", EXAMPLES)
def test_an_example_in_the_docs_prints_what_they_show(code, shown, python):
    printed = python(code, "-W", "error::UserWarning", name="model.py").stdout
    lines = (r"(?:.*\n)*" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines())
    assert re.fullmatch("".join(lines), printed) or not shown, printed


@pytest.mark.parametrize("benchmark, count", [("against_chips", 3), ("systems", 4)])
def test_the_tables_against_hardware_are_what_the_benchmarks_print(python, benchmark, count):
    script = f"import runpy, sys; sys.path[0] = {str(ROOT / 'sim/benches')!r}; runpy.run_module({benchmark!r}, run_name='__main__')"
    tables = python(script).stdout.strip().split("\n\n")
    assert len(tables) == count
    for table in tables:
        assert table in (ROOT / "docs/hardware.md").read_text(encoding="utf-8"), table
