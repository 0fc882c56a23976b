"""What training sees: random changes of a slice, with its mask moved alike."""

from dataclasses import asdict, fields, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, Live
from kitsview.analyses.imaging._slices import TUMOUR, SliceParams, picture_panel, read_picture
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.figures import Figure
from kitsview.core.result import Result
from kitsview.imaging.augmentation import Augmentation, Change

_USUAL = Augmentation()
_DRAWS = 5


class Params(SliceParams):
    seed: Annotated[int, Live(0, 50)] = Field(
        0, title="Seed", description="Each gives other draws.", ge=0
    )
    rotation_degrees: Annotated[float, Live(0, 90)] = Field(
        _USUAL.rotation_degrees, title="Rotation (°)", description="The most.", ge=0, le=180
    )
    scale: Annotated[float, Live(0, 1)] = Field(
        _USUAL.scale, title="Scale", description="0.15 enlarges by up to 15%.", ge=0, le=3
    )
    shift_mm: Annotated[float, Live(0, 40)] = Field(
        _USUAL.shift_mm, title="Shift (mm)", description="The most, each way.", ge=0, le=500
    )
    noise_hu: Annotated[float, Live(0, 100)] = Field(
        _USUAL.noise_hu, title="Noise (HU)", description="The largest SD.", ge=0, le=1e6
    )
    offset_hu: Annotated[float, Live(0, 100), Advanced()] = Field(
        _USUAL.offset_hu, title="Brightness (HU)", description="The most added.", ge=0, le=1e6
    )
    gain: Annotated[float, Live(0, 1), Advanced()] = Field(
        _USUAL.gain, title="Contrast", description="0.1 multiplies HU by up to 1.1.", ge=0, le=3
    )
    flip: Annotated[bool, Live()] = Field(
        _USUAL.flip, title="Mirror", description="Swap the picture's sides in half of the draws."
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    return restate(None, cohort, params, context)


def restate(earlier: Result | None, cohort: Cohort, params: Params, context: Context) -> Result:
    whole = read_picture(cohort, params, context, earlier)
    ranges = Augmentation(**{own.name: getattr(params, own.name) for own in fields(Augmentation)})
    rng = np.random.default_rng(params.seed)
    # Drawn before any noise is, so that a slider changes nothing but its own quantity.
    changes = [Change(), *(ranges.draw(rng) for _ in range(_DRAWS))]
    down, across = whole.view(params.view_mm)
    centre = [(own.start + own.stop - 1) / 2 for own in (down, across)]
    size = (down.stop - down.start, across.stop - across.start)
    rows, panels = [], []
    for number, change in enumerate(changes):
        values, labels = change.apply(whole.values, whole.labels, whole.pixel_mm, rng, centre, size)
        picture = replace(whole, values=values, labels=labels)
        title = f"Draw {number}" + ", mirrored" * change.flipped if number else "As scanned"
        panels.append(picture_panel(title, [picture.image(), *picture.borders()]))
        area = np.count_nonzero(labels == TUMOUR) * whole.pixel_mm.prod()
        rows.append({"draw": number, **asdict(change), "tumor_area_mm2": area})
    table = pd.DataFrame(rows)
    summary = f"{count_of(_DRAWS, 'draw')} of {whole.title}"
    if (areas := table["tumor_area_mm2"])[0]:
        summary += (
            f": the tumour’s outline moves with the image, and its area of {areas[0]:,.0f} mm² "
            f"becomes {areas[1:].min():,.0f} to {areas[1:].max():,.0f} mm²"
        )
    notes = [
        *whole.notes,
        f"Each picture is {size[1] * whole.pixel_mm[1]:.0f} mm wide. Past the slice’s edge, its "
        "outermost pixels repeat.",
        "The defaults are those of training. Validation and test images are never changed.",
        "A change must leave the outcome true: mirroring swaps the sides, scaling changes the "
        "size, and brightness and contrast change the HU.",
    ]
    figure = Figure("draws", "Augmented image and mask", panels, 3)
    columns = _columns(whole.shading.unit)
    return Result(f"{summary}.", {"draws": table}, columns, [figure], notes, {"picture": whole})


def _columns(unit: str) -> dict[str, Column]:
    return {
        "draw": Column("Draw", levels={"0": "As scanned"}),
        "flipped": Column("Mirrored", kind="boolean"),
        "scale": Column("Scale", decimals=2),
        "rotation_degrees": Column("Rotation", "°", decimals=1, description="Anticlockwise."),
        "down_mm": Column("Down", "mm", decimals=1),
        "across_mm": Column("Across", "mm", decimals=1),
        "gain": Column("Contrast", decimals=2),
        "offset_hu": Column("Brightness", unit, decimals=1),
        "noise_hu": Column("Noise", unit, decimals=1),
        "tumor_area_mm2": Column("Tumour area", "mm²", decimals=0),
    }


ANALYSIS = Analysis(
    title="Augmentation preview",
    summary="The random flips, turns, shifts and noise that training sees, on image and mask",
    params=Params,
    run=run,
    reads_images=True,
    restate=restate,
)
