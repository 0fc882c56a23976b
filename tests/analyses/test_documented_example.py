import re
from pathlib import Path

import pytest

from kitsview.analyses.parameters import resolve
from kitsview.core.context import LocalContext


def test_the_analysis_in_the_architecture_page_works(demo):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
    module = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], module)
    analysis = module["ANALYSIS"]
    result = analysis.run(demo, resolve(analysis.params, demo, {}), LocalContext())
    assert result.tables["mean"]["mean"][0] == pytest.approx(
        demo.record["radiographic_size"].mean()
    )
