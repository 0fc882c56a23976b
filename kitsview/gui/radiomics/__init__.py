"""The Radiomics panel, and the commands that put features into the cohort table."""

from typing import TYPE_CHECKING

from kitsview.gui.commands import Command
from kitsview.gui.radiomics.cohort_extraction import CohortExtraction
from kitsview.gui.radiomics.panel import RadiomicsPanel

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow

TITLE = "Radiomics"


def install(window: "MainWindow") -> None:
    panel = RadiomicsPanel(window.workspace, window.viewer.scene, window.perturb.label.currentData)
    window.layouts.add_panel(TITLE, panel, "bottom").visibilityChanged.connect(panel.set_watched)
    extraction = CohortExtraction(window, window.workspace)
    window.menus.add(
        [
            Command(
                "Features",
                "Radiomics of this case",
                lambda: window.layouts.reveal(TITLE),
                hint="The histogram, co-occurrence matrix, features and texture map of a label",
            ),
            Command(
                "Features",
                "Extract radiomics for the cohort…",
                extraction.ask,
                enabled=extraction.possible,
                hint="Add the features of each patient's largest tumour to the cohort table",
            ),
        ]
    )
