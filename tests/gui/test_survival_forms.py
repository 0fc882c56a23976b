"""The forms of the Survival menu."""

from kitsview.analyses.survival.landmark import ANALYSIS
from kitsview.gui.panels.form import Form


def test_a_default_of_one_column_is_ticked_in_a_list(app, demo):
    form = Form(ANALYSIS, demo, None, {})
    assert form.values()["marker"] == [demo.defaults["marker"]]
