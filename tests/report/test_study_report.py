"""What a report holds, what it must keep out, and how it is written."""

import re
import shlex

import pytest
from pypdf import PdfReader

import kitsview.api  # now, or it would keep the stand-in that a test gives the registry
from kitsview.analyses import registry
from kitsview.cli.main import main
from kitsview.cohort.partitions import uses_of
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError
from kitsview.report.document import Paragraph
from kitsview.report.material import Material
from kitsview.report.study_report import report_of
from tests.analyses.test_propagate import write_cohort
from tests.report.conftest import (
    FOLLOW_UP,
    PREDICTORS,
    QUICK_MODEL,
    Html,
    add,
    as_html,
    pdf_text,
    squeezed,
    study_of,
)
from tests.study.conftest import clinic_table

pytestmark = pytest.mark.usefixtures("undrawn")
CHAPTERS = ["Summary of findings", "Methods", "Cohort", "Results", "Limitations", "Model card"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    study = study_of(clinic_table(), tmp_path_factory.mktemp("whole"))
    study.describe(title="Size and malignancy", authors="The clinic", question="Does size tell?")
    study.describe(limitations="One centre only.")
    add(study, "describe", by="malignant")
    add(study, "cox", **FOLLOW_UP, **PREDICTORS)
    add(study, "classify", **QUICK_MODEL, **PREDICTORS, seed=7)
    return study


def test_both_formats_hold_every_chapter_and_the_stored_numbers(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "run_analysis", lambda *_: pytest.fail("a step was run again"))
    before = whole.path.read_bytes()
    for name in "a.html", "a.pdf":
        assert main(["report", str(whole.path), "--output", str(tmp_path / name)]) == 0
    ratio = whole.result(2).tables["coefficients"]["hazard_ratio"][0]
    expected = [*CHAPTERS, "Reproducibility record", *whole.details.values(), f"{ratio:.4g}"]
    expected += [own.summary for own in whole.steps]
    expected += ["Table 1. Characteristics", "The seed was 7.", whole[2].result[:12]]
    for text in squeezed(Html(tmp_path / "a.html").text), pdf_text(tmp_path / "a.pdf"):
        assert [own for own in expected if squeezed(own) not in text] == []
    assert whole.path.read_bytes() == before
    reader = PdfReader(tmp_path / "a.pdf")
    assert reader.metadata.title == "Size and malignancy"
    assert {(round(own.mediabox.width), round(own.mediabox.height)) for own in reader.pages} == {
        (595, 842)
    }


def test_figures_and_tables_are_numbered_in_order_and_every_link_lands(whole):
    page = as_html(whole)
    for noun in "Figure", "Table":
        numbers = [int(own) for own in re.findall(rf"{noun} (\d+)\. ", page.text)]
        assert numbers == list(range(1, len(numbers) + 1)) != []
    assert set() < set(page.links) <= page.ids
    assert str(whole.path.parent) not in page.text


def test_the_printed_commands_give_the_steps_again(whole, monkeypatch, capsys):
    monkeypatch.chdir(whole.path.parent)
    blocks = report_of(Material.of(whole, LocalContext())).blocks
    commands = [own.text for own in blocks if isinstance(own, Paragraph) and own.style == "code"]
    assert commands[0] == "kitsview replay a.kvstudy"
    for step, command in zip(whole.steps, commands[1:], strict=True):
        assert main(shlex.split(command.replace("\\\n", ""))[1:]) == 0
        assert step.summary in capsys.readouterr().out


def test_without_a_card_step_the_card_comes_from_the_latest_model(whole):
    text = as_html(whole).text
    assert "No model card was among the steps" in text
    assert "Trained on 80 patients" in text


def test_a_card_step_is_printed_with_its_makers_words(study):
    model = add(study, "classify", **QUICK_MODEL, **PREDICTORS)
    add(study, "audit", model=model)
    add(study, "model-card", model=model, intended_use="Teaching only.")
    text = as_html(study).text
    assert "Intended use Teaching only." in text
    assert "Reporting checklist" in text
    assert "The card of the model of step 1" in text
    assert "No model card was" not in text
    assert "The checks were: " in text
    assert "Findings of the audit, worst first. It is the same as above. (Table" in text


def test_the_users_choice_and_caption_are_printed(study):
    add(study, "cox", **FOLLOW_UP, **PREDICTORS)
    left_out = add(study, "kaplan-meier", **FOLLOW_UP, by=["sex"])
    add(study, "logistic", outcome="malignant", **PREDICTORS)
    study.annotate(1, caption="Survival and size\nIn our words.", reported=["figure:baseline"])
    study.annotate(2, reported=[])
    study.remove(3)
    add(study, "quality")
    text = as_html(study).text
    assert "4.1 Survival and size" in text
    assert "In our words. Baseline hazard." in text
    assert "Lower 95%" not in text
    assert left_out.summary not in text
    assert "holds 3 steps, and this report leaves out 1. At least 1 more was run" in text


def test_a_shared_note_is_printed_once(study):
    results = [add(study, "cox", **FOLLOW_UP, predictors=[own]) for own in ("size", "age")]
    text = as_html(study).text
    assert all("Tied times are handled by Efron’s method." in own.notes for own in results)
    assert text.count("Tied times are handled") == 1
    assert "Cox regression (step 2)" in text


def test_a_table_one_of_its_own_is_marked_and_spares_the_test_set(study):
    add(study, "partition", test=0.25, validation=0, save_as="split")
    add(study, "cox", **FOLLOW_UP, **PREDICTORS)
    add(study, "logistic", outcome="malignant", **PREDICTORS)
    text = as_html(study).text
    assert "not one of the study’s steps. The locked test set (20 patients) was left" in text
    assert "All, n = 60" in text
    assert "It was used 2 times, by “Cox regression” and “Logistic regression”." in text
    assert len(uses_of(study.cohort())) == 2


def test_a_computed_table_one_compares_by_the_studys_own_outcome(study, undrawn):
    add(study, "cox", **FOLLOW_UP, **PREDICTORS)
    assert "The groups of “died” differ" in as_html(study).text


def test_changed_and_then_missing_data_are_stated_and_the_results_kept(study):
    summary = add(study, "cox", **FOLLOW_UP, **PREDICTORS).summary
    source, output = study.path.with_name("clinic.csv"), study.path.with_name("a.html")
    clinic_table().assign(age=50).to_csv(source, index=False)
    (warning,) = kitsview.write_report(study.path, output)
    assert "The inputs of 1 step have changed" in warning
    assert all(own in Html(output).text for own in (warning, summary, "changed for “age”"))
    source.unlink()
    (warning,) = kitsview.write_report(study.path, output)
    assert "could not be read" in warning
    assert all(own in Html(output).text for own in (warning, summary, "Hazard ratio"))


def test_a_private_release_is_never_printed_beside_exact_counts(study, tmp_path):
    add(study, "describe")
    release = add(study, "privacy", by="sex", levels="female, male", release=tmp_path / "out.csv")
    study.annotate(2, caption="Noisy counts", reported=["release", "counts"])
    (warning,) = kitsview.write_report(study, tmp_path / "a.html")
    text = Html(tmp_path / "a.html").text
    assert "differentially private release is left out" in warning
    assert warning in text
    assert not any(own in text for own in (release.summary, *release.notes, "noisy", "--levels"))


def test_cancel_and_bad_names_leave_every_file_as_it_was(whole, tmp_path):
    (output := tmp_path / "a.pdf").write_text("earlier")
    context = LocalContext(lambda fraction, message: "Setting" in message and context.cancel())
    with pytest.raises(CancelledError):
        kitsview.write_report(whole, output, context=context)
    with pytest.raises(kitsview.InputError, match="HTML or PDF"):
        kitsview.write_report(whole, whole.path)
    for source in whole.path, whole.path.with_name("clinic.csv"):
        (link := tmp_path / f"{source.stem}.html").hardlink_to(source)
        with pytest.raises(kitsview.InputError, match="It is an input"):
            kitsview.write_report(whole, link)
        link.unlink()
    assert [own.read_text() for own in tmp_path.iterdir()] == ["earlier"]


def test_a_study_with_no_steps_is_refused(study, capsys):
    assert main(["report", str(study.path), "--output", str(study.path.with_suffix(".pdf"))]) == 1
    assert "no steps" in capsys.readouterr().err


def test_a_computed_table_one_has_the_measurements_and_kits_has_its_credit(tmp_path, undrawn):
    study = kitsview.Study.create(tmp_path / "a.kvstudy", write_cohort(tmp_path / "kits"))
    add(study, "cox", time="days", event="died", predictors=["tumor_sphericity"])
    text = as_html(study).text
    assert "Tumour sphericity 0" in text[text.index("Table 1.") : text.index("Figure 2.")]
    assert "under CC BY-NC-SA 4.0, with credit to Heller" in text
