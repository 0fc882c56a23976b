"""What every registered analysis must do. A new one is picked up by its file alone."""

import json
import pickle
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses import registry
from kitsview.analyses.colouring import coloured_by
from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.parameters import parameters_of, resolve
from kitsview.analyses.steps import Step
from kitsview.cli.main import main
from kitsview.core.columns import describe
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError, ChoiceNeededError, InputError
from kitsview.gui.panels.form import Form
from kitsview.gui.panels.table_view import TableView
from kitsview.gui.plots.figure_view import FigureView
from kitsview.study.differences import Comparison
from kitsview.study.result_file import pack_result, unpack_result
from kitsview.study.script import command_of
from kitsview.study.study import Study
from tests.gui.driver import pixels
from tests.networks.extra import skip_without, tiny_encoder

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")

ONLY_THE_USER_HAS = {"consensus": "others"}
READS_NO_COLUMN = {"confounding-simulator", "reliance-simulator", "bsgc-simulation"}


@pytest.fixture(scope="module", params=list(registry.menus_by_name()))
def name(request):
    skip_without(registry.find(request.param).requires)
    return request.param


@pytest.fixture(scope="module")
def cohort(name, demo):
    few = np.arange(len(demo)) < {"propagate": 10, "cnn": 20}.get(name, 3)
    if name == "bsgc":
        few = demo.record.groupby("malignant").cumcount() < 5
    return demo.subset(few, "the first few") if registry.find(name).reads_images else demo


@pytest.fixture(scope="module")
def preset(name, cohort, tmp_path_factory):
    offline = {"encoder": tiny_encoder(tmp_path_factory.mktemp(name))} if name == "embed" else {}
    return {**registry.find(name).preset(cohort), **offline}


@pytest.fixture(scope="module")
def result(name, cohort, preset):
    return kitsview.run(name, cohort, **preset)


def used_columns(result, cohort):
    """The record's columns that the run read; for an analysis of images, any but the id."""
    names = []
    for parameter in parameters_of(registry.find(result.analysis).params):
        if parameter.marker(ColumnChoice) and (value := result.params[parameter.name]):
            names += [value] if isinstance(value, str) else value
    return [name for name in names if name in cohort.record] or ["radiographic_size"]


def assert_same_tables(first, second):
    assert list(first.tables) == list(second.tables)
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name], check_exact=True)


def test_a_file_that_begins_with_an_underscore_serves_only_its_menu():
    package = Path(kitsview.__file__).parent
    for path in package.rglob("*.py"):
        menus = re.findall(
            r"from kitsview\.analyses\.(\w+)(?:\.| import )_", path.read_text("utf-8")
        )
        assert all(path.parent == package / "analyses" / menu for menu in menus), path


def test_it_is_described(name):
    analysis = registry.find(name)
    assert analysis.title
    assert analysis.summary
    assert not analysis.summary.endswith(".")
    for parameter in parameters_of(analysis.params):
        assert parameter.title != parameter.name
        assert parameter.help


def test_its_result_says_what_it_found_and_that_the_data_are_synthetic(result):
    assert result.summary.endswith(".")
    assert any(len(table) for table in result.tables.values())
    assert any("synthetic" in note for note in result.notes)
    assert result.provenance["data"]["synthetic"]


def test_every_field_has_a_label(result):
    fields = {field for table in result.tables.values() for field in table.columns}
    assert not fields - result.columns.keys()


def test_a_study_stores_it_whole_and_repeats_it_exactly(name, cohort, preset, result, tmp_path):
    study = Study.create(tmp_path / "a.kvstudy", cohort)
    stored = study.result(step := study.add(result, cohort, preset))
    assert (stored.summary, stored.notes) == (result.summary, result.notes)
    for table in result.tables:
        assert stored.readable(table).equals(result.readable(table))

    in_memory = {key: own for key, own in preset.items() if "Cohort" in repr(own)}
    again = kitsview.run(name, study.cohort(step=step), **study.given(step) | in_memory)
    assert_same_tables(result, again)
    assert not Comparison(stored, unpack_result(pack_result(again)), 0).differences

    command = shlex.split(command_of(study, step))
    assert command[:6] == ["kitsview", "run", name, str(study.path), "--as-of", "1"]
    typed = Step.parse(shlex.join([name, *command[6:]])).given
    params = resolve(registry.find(name).params, cohort, {**typed, **in_memory})
    differing = {k for k, own in params.model_dump(mode="json").items() if own != step.params[k]}
    assert differing <= {"model"}


def test_the_order_of_the_rows_changes_no_number(name, cohort, preset, result):
    if registry.find(name).reads_images and name not in ("measure", "score", "bsgc"):
        pytest.skip("It is slow, and takes its cases as those three do.")
    record = cohort.record.iloc[::-1].reset_index(drop=True)
    backwards = replace(cohort, record=record, cases=dict(reversed(cohort.cases.items())))
    tables = kitsview.run(name, replace(backwards, measurements=None), **preset).tables
    for key, table in result.tables.items():
        assert sorted(tables[key].to_csv(index=False).splitlines()) == sorted(
            table.to_csv(index=False).splitlines()
        )


def test_it_runs_on_its_defaults_or_says_what_only_the_user_can_give(name, cohort):
    needed = [
        parameter.name
        for parameter in parameters_of(registry.find(name).params)
        if parameter.required and parameter.default_for(cohort) is None
    ]
    if needed:
        with pytest.raises(ChoiceNeededError, match=f"--{needed[0]}"):
            kitsview.run(name, cohort)
    elif name in ONLY_THE_USER_HAS:
        with pytest.raises(ChoiceNeededError, match=f"--{ONLY_THE_USER_HAS[name]}"):
            kitsview.run(name, cohort)
    elif not registry.find(name).lengthy:
        assert kitsview.run(name, cohort).tables


def test_missing_values_are_counted_not_fatal(name, cohort, preset, result):
    for column in used_columns(result, cohort):
        holed = cohort.record[column].mask(np.arange(len(cohort)) % 7 == 1)
        outcome = kitsview.run(
            name, replace(cohort, record=cohort.record.assign(**{column: holed})), **preset
        )
        if registry.find(name).reads_images or name in READS_NO_COLUMN:
            assert outcome.tables.keys() == result.tables.keys()
        else:
            assert any(
                cohort.column(column).label in note and "missing" in note.lower()
                for note in outcome.notes
            ) or any(
                "or its time is missing" in note for note in {*outcome.notes} - {*result.notes}
            )


@pytest.mark.parametrize("fill", ["constant", "all missing"])
def test_a_useless_column_gives_a_result_or_a_clear_message(name, cohort, preset, result, fill):
    for column in used_columns(result, cohort):
        values = cohort.record[column]
        useless = values.dropna().iloc[0] if fill == "constant" else values.mask(values.notna())
        try:
            outcome = kitsview.run(
                name, replace(cohort, record=cohort.record.assign(**{column: useless})), **preset
            )
        except InputError as error:
            message = str(error)
        else:
            message = json.loads(outcome.to_json())["summary"]
        assert message.endswith(".")
        assert "nan" not in message.lower().replace(".", " ").split()


def test_an_empty_selection_is_refused(name, cohort, preset):
    with pytest.raises(InputError, match="No patients are selected"):
        kitsview.run(name, cohort.subset(np.zeros(len(cohort), bool), "nobody"), **preset)


def test_cancel_stops_it_at_its_first_and_at_its_last_report(name, cohort, preset):
    def run(cancel_at):
        reports = []

        def watch(fraction, message):
            reports.append(fraction)
            if len(reports) == cancel_at:
                context.cancel()

        context = LocalContext(watch)
        kitsview.run(name, replace(cohort, measurements=None), context=context, **preset)
        return reports

    reports = run(cancel_at=0)
    assert all(0 <= fraction <= 1 for fraction in reports)
    for cancel_at in (1, len(reports)):
        with pytest.raises(CancelledError):
            run(cancel_at)


def test_its_json_is_strict_and_complete(name, result):
    document = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert document["analysis"] == name
    assert document["figures"] == [figure.name for figure in result.figures]
    for table_name, table in result.tables.items():
        assert [list(row) for row in document["tables"][table_name]] == [list(table)] * len(table)


def test_it_survives_the_trip_from_the_worker_process(result):
    assert_same_tables(result, pickle.loads(pickle.dumps(result)))


def test_its_command_has_help_for_every_parameter(name, capsys):
    with pytest.raises(SystemExit):
        main(["run", name, "--help"])
    usage = capsys.readouterr().out
    assert all(
        f"--{field.replace('_', '-')}" in usage for field in registry.find(name).params.model_fields
    )


def test_its_form_gives_back_the_parameters_that_it_was_opened_with(
    qtbot, name, cohort, preset, result
):
    form = Form(registry.find(name), cohort, None, result.params)
    qtbot.addWidget(form)
    in_memory = {
        key: value
        for key, value in preset.items()
        if isinstance(value[0] if isinstance(value, list) else value, kitsview.Cohort)
    }
    assert kitsview.run(name, cohort, **form.values() | in_memory).params == result.params


def test_its_figures_draw_plain_coloured_and_with_a_selection(qtbot, cohort, result):
    for figure in result.figures:
        assert all(p.x.label or p.x.ticks or p.x.hidden or p.text_rows for p in figure.panels)
        for shown in (figure, coloured_by(figure, cohort, "gender", LocalContext())):
            view = FigureView(shown)
            qtbot.addWidget(view)
            view.resize(620, 400)
            view.show_selection(frozenset(["case_00001"]), "case_00000")
            drawn = pixels(view)
            assert (drawn != drawn[0, 0]).any(axis=2).mean() > 0.005


def test_its_figures_export(result, tmp_path):
    if result.figures:
        written = kitsview.save(result, tmp_path / "figure.svg")
        assert len(set(written)) == len(result.figures)
        assert all("<text" in path.read_text("utf-8") for path in written)


def test_its_tables_draw(qtbot, result):
    for table in result.tables.values():
        view = TableView()
        qtbot.addWidget(view)
        view.show_table(table, [describe(result.columns, field) for field in table.columns])
        assert view.model().rowCount() == len(table)
        assert pixels(view).any()
