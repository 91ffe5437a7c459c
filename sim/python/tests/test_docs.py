import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_in_the_docs_runs(code, python):
    python(code, "-W", "error::UserWarning")


def test_the_tables_of_whole_networks_are_what_the_benchmark_prints(python):
    script = f"import runpy, sys; sys.path[0] = {str(ROOT / 'sim/benches')!r}; runpy.run_module('against_chips', run_name='__main__')"
    tables = python(script).stdout.strip().split("\n\n")
    assert len(tables) == 3
    for table in tables:
        assert table in (ROOT / "docs/hardware.md").read_text(encoding="utf-8"), table
