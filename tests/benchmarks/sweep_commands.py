"""The commands of `sweep` that are no analyses, as each interface gives them.

They build on each other in the order given: the study comes to hold two analyses. An interface
leaves out those that it lacks.
"""

import os
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import kitsview
from tests.benchmarks.sweep_inputs import KITS19

MENU_COMMANDS = "every other menu command"
_UNASKED = ("Quit", "Replace the source mask…", "Replay the study", "Open the demo cohort")


def words_of(data, scratch):
    study, case = str(scratch / "a.kvstudy"), f"{data}/case_00000"
    whole = [str(scratch / "capstone.kvstudy"), "--report", str(scratch / "capstone.html")]
    words = {
        "--help": ["--help"],
        "list": ["list"],
        "demo": ["demo", str(scratch / "demo")],
        "fetch": ["fetch", "kits19", str(scratch / "kits19"), "--yes"],
        "compare CASE": ["compare", case, case],
        "perturb CASE": ["perturb", case, "--dilate", "2"],
        "new": ["new", data, study],
        "run cox --add": ["run", "cox", study, "--add"],
        "run classify --add": ["run", "classify", study, "--add"],
        "join": ["join", study, str(scratch / "markers.csv")],
        "structures": ["structures", study],
        "history": ["history", study],
        "script": ["script", study],
        "replay": ["replay", study],
        "relink": ["relink", study, data],
        "report (HTML)": ["report", study, "--output", str(scratch / "report.html")],
        "report (PDF)": ["report", study, "--output", str(scratch / "report.pdf")],
        "capstone": ["capstone", data, *whole],
    }
    return _of_cohort(words, data)


def calls_of(data, scratch):
    def demo():
        from kitsview.cohort.demo import write_demo
        from kitsview.core.context import LocalContext

        write_demo(scratch / "demo", LocalContext())

    def fetch():
        from kitsview.cohort.download import download, plan_download

        assert not download(plan_download("kits19", scratch / "kits19")).failures

    def script():
        from kitsview.study.script import write_script

        write_script(kitsview.open_study(study), scratch / "steps.py")

    study, case = scratch / "a.kvstudy", f"{data}/case_00000"
    whole = scratch / "capstone.kvstudy", scratch / "capstone.html"
    calls = {
        "demo": demo,
        "fetch": fetch,
        "compare CASE": lambda: kitsview.compare(case, case),
        "perturb CASE": lambda: kitsview.perturb(case, dilate=2),
        "new": lambda: kitsview.Study.create(study, kitsview.open_cohort(data)),
        "run cox --add": lambda: kitsview.run("cox", study, add=True),
        "run classify --add": lambda: kitsview.run("classify", study, add=True),
        "join": lambda: kitsview.join(study, scratch / "markers.csv"),
        "structures": lambda: kitsview.structures(study),
        "history": lambda: repr(kitsview.open_study(study)),
        "script": script,
        "replay": lambda: kitsview.replay(study),
        "relink": lambda: kitsview.open_study(study).relink(data),
        "report (HTML)": lambda: kitsview.write_report(study, scratch / "report.html"),
        "report (PDF)": lambda: kitsview.write_report(study, scratch / "report.pdf"),
        "capstone": lambda: kitsview.capstone(data, *whole),
    }
    return _of_cohort(calls, data)


def clicks_of(window, data, scratch):
    """Each is a list of actions. The window comes to rest after every one."""
    from PySide6.QtWidgets import QFileDialog

    from kitsview.gui.data.dialog import Dialog
    from kitsview.gui.study.files import StudyFiles

    def dialog():
        return next(own for own in window.findChildren(Dialog) if own.isVisible())

    def choose(title, saving_as=""):
        answer = str(scratch / saving_as), ""
        with patch.object(QFileDialog, "getSaveFileName", lambda *_: answer):
            window.menus.find(title).trigger()

    def filled_in(title, field, path):
        def press():
            assert dialog().go.isEnabled(), title
            dialog().go.click()

        return [partial(choose, title), lambda: field(dialog()).set_path(path), press]

    report = window.findChild(StudyFiles).write_report
    clicks = {
        "fetch": filled_in("Download KiTS…", lambda own: own.folder, scratch / "kits19"),
        "new": [partial(choose, "New study…", "a.kvstudy")],
        "run cox --add": [partial(choose, "Cox regression…")],
        "run classify --add": [partial(choose, "Classify (predict a class)…")],
        "join": filled_in("Join a table…", lambda own: own.source.file, scratch / "markers.csv"),
        "structures": [partial(choose, "Name the structures…")],
        "history": [partial(choose, "Go to History")],
        "script": [partial(choose, "Export a script…", "steps.py")],
        "replay": [partial(choose, "Replay the study")],
        "relink": filled_in("Relink…", lambda own: own.place, Path(data)),
        "report (HTML)": [partial(report, scratch / "report.html")],
        "report (PDF)": [partial(report, scratch / "report.pdf")],
        "capstone": filled_in(
            "Run the capstone study…", lambda own: own.study, scratch / "capstone.kvstudy"
        ),
    }
    return _of_cohort(clicks, data)


def other_menu_commands(window):
    """The titles of those that are no analysis, and that neither end nor harm anything."""
    from kitsview.gui.commands import analysis_commands

    left_out = {*_UNASKED, *(own.title for own in analysis_commands(window))}
    return [own.title for own in window.menus.commands() if own.title not in left_out]


def write_sheet(data, scratch):
    ids = [case.id for case in kitsview.open_cohort(data)]
    lines = ["case_id,marker", *(f"{case},{number % 17}" for number, case in enumerate(ids))]
    (scratch / "markers.csv").write_text("\n".join(lines) + "\n")


@contextmanager
def kits19_mirror():
    """The real record and masks, on the loopback address, so that no network is timed."""
    from tests.cohort.download_server import Mirror

    with Mirror() as mirror:
        for path in (KITS19 / "kits.json", *KITS19.glob("case_*/segmentation.nii.gz")):
            mirror.files[f"/kits19/{path.relative_to(KITS19)}"] = path.read_bytes()
        with patch.dict(os.environ, KITSVIEW_MIRROR=mirror.url, no_proxy="127.0.0.1"):
            yield


def _of_cohort(commands, data):
    left_out = ["compare CASE", "perturb CASE"] if data == "demo" else ["--help", "list", "demo"]
    left_out += ["fetch"] * (data != str(KITS19))
    return {f"kitsview {name}": own for name, own in commands.items() if name not in left_out}
