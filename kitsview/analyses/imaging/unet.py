"""Train a U-Net on the cohort's masks, or apply a saved one, and score it on unseen patients."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, Destination, Live, Offered
from kitsview.analyses.imaging import _network_options as options
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.networks.design import ABDOMEN_HU
from kitsview.networks.installed import require_torch


class Params(options.NetworkParams):
    slices: options.Slices = 5
    save_masks: Annotated[Path | None, Destination("Folder", "")] = Field(
        default=None,
        title="Save masks",
        description="A folder for the predicted masks, named by case, as score reads them.",
    )
    overlay: Annotated[Literal["mask", "mistakes"], Live()] = Field(
        default="mask",
        title="Overlay",
        description="What the viewer draws: the predicted mask, or where it is wrong.",
    )
    region: Annotated[str | None, Live(), Offered()] = Field(
        default=None,
        title="Region shown",
        description="In the figures and the mistakes. By default, the tumour.",
    )
    width: options.Width = 16
    depth: options.Depth = 3
    pixel: options.Pixel = 3.0
    patch: options.Side = 48
    window: options.Window = ABDOMEN_HU
    steps: options.Steps = 200
    learning_rate: options.LearningRate = 0.005
    keep_strays: Annotated[bool, Advanced()] = Field(
        default=False,
        title="Keep stray pieces",
        description="Otherwise, of kidneys with their lesions, only the two largest pieces stay.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.imaging._unet_masks import segment_cohort

    return segment_cohort(cohort, params, context).result(cohort, params, context)


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return earlier.artefacts["segmentation"].result(cohort, params, context)


ANALYSIS = Analysis(
    title="U-Net segmentation",
    summary="Trains a U-Net on the masks, or applies a saved one, and scores it on unseen patients",
    params=Params,
    run=run,
    restate=restate,
    reads_images=True,
    test_rows="held back",
    knows_patients=True,
    lengthy=True,
    requires=require_torch,
    preset=lambda demo: {"width": 4, "pixel": 6, "patch": 32, "epochs": 2, "steps": 4},
)
