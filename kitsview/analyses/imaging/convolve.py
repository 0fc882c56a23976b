"""What a kernel makes of a slice, and how much of the slice a network's unit sees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from kitsview.analyses.contract import Advanced, Analysis, Live
from kitsview.analyses.imaging._slices import Picture, SliceParams, picture_panel, read_picture
from kitsview.analyses.wording import choice_title
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, format_number
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Figure, Line, Panel, Points
from kitsview.core.result import Result
from kitsview.imaging.convolution import KERNELS, Layer, parse_kernel, parse_layers, receptive_field

_FIELD_COLOR = "#ff5cd6"
_KINDS = {"conv": "Convolution", "pool": "Pooling", "up": "Upsampling"}
_COLUMNS = {
    "row": Column("Row"),
    "layer": Column("Layer"),
    "kind": Column("Kind", kind="category", levels=_KINDS),
    "size": Column("Size", "pixels"),
    "stride": Column("Stride"),
    "dilation": Column("Dilation"),
    "field_pixels": Column("Field", "pixels"),
    "width_mm": Column("Field across", "mm", decimals=1),
    "height_mm": Column("Field up", "mm", decimals=1),
    "step_pixels": Column("Step", "pixels", description="From one unit to the next."),
}


def _as_text(weights: Any) -> Any:
    return weights if isinstance(weights, str | None) else str(np.array(weights, object).tolist())


class Params(SliceParams):
    kernel: Annotated[
        Literal[
            "sobel-across",
            "sobel-down",
            "gradient-magnitude",
            "laplacian",
            "box-blur",
            "gaussian-blur",
            "sharpen",
            "edge-enhance",
            "emboss",
            "identity",
        ],
        Live(),
    ] = Field("sobel-across", title="Kernel", description="Used unless you give weights.")
    weights: Annotated[str | None, BeforeValidator(_as_text), Live()] = Field(
        None,
        title="Your own weights",
        description="Row by row, such as 0 -1 0; -1 5 -1; 0 -1 0. Fractions like 1/9 will do.",
        max_length=8000,
    )
    layers: Annotated[str, Live()] = Field(
        "cnn",
        title="Network",
        description="For the receptive field: cnn, unet, or layers such as conv3 pool2 conv5s2 "
        "conv3d4 up2, where s is the stride and d the dilation.",
        max_length=2000,
    )
    pixel_mm: Annotated[float | None, Live(), Advanced()] = Field(
        None,
        title="Network’s pixel (mm)",
        description="If it resamples its input. By default, the slice's own.",
        ge=0.01,
        le=100,
    )
    flip: Annotated[bool, Live(), Advanced()] = Field(
        False,
        title="Turn the kernel",
        description="By half a circle, for a true convolution. Networks do not.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    return restate(None, cohort, params, context)


def restate(earlier: Result | None, cohort: Cohort, params: Params, context: Context) -> Result:
    from scipy import ndimage

    name = "your weights" if params.weights else f"“{choice_title(params.kernel)}”"
    magnitude = params.kernel == "gradient-magnitude" and not params.weights
    kernel = parse_kernel(params.weights or KERNELS.get(params.kernel, KERNELS["sobel-across"]))
    layers = parse_layers(params.layers)
    whole = read_picture(cohort, params, context, earlier)
    apply = ndimage.convolve if params.flip else ndimage.correlate
    response = apply(whole.values, kernel, float, mode="nearest")
    if magnitude:
        response = np.hypot(response, apply(whole.values, kernel.T, float, mode="nearest"))
    shown, seen = whole.cut(params.view_mm), response[whole.view(params.view_mm)]
    pixel_mm = np.full(2, params.pixel_mm) if params.pixel_mm else whole.pixel_mm
    fields = _fields(layers, pixel_mm)
    last = fields.iloc[-1]
    weights = pd.DataFrame(kernel, columns=[f"column_{n + 1}" for n in range(kernel.shape[1])])
    columns = {own: Column(choice_title(own)) for own in weights.columns}
    weights.insert(0, "row", weights.index + 1)
    notes = [
        *whole.notes,
        "The weights lie on the picture as the table shows them"
        + (", turned by half a circle." if params.flip else ", as in a network.")
        + " Past the slice’s edge, its outermost pixels repeat.",
        *["The magnitude joins this kernel’s response with that of its transpose."] * magnitude,
        "The receptive field is all that can reach a unit. A trained one heeds mostly its middle.",
    ]
    return Result(
        f"On {whole.title}, the response to {name} runs from {format_number(seen.min())} to "
        f"{format_number(seen.max())}. On pixels of {pixel_mm[1]:.2g} mm, a unit of the network’s "
        f"last layer sees {last.field_pixels} across, or {last.width_mm:.1f} mm.",
        {"kernel": weights, "receptive_field": fields},
        {**_COLUMNS, **columns},
        [_response_figure(shown, seen, kernel, magnitude), *_field_figures(whole, fields)],
        notes,
        {"picture": whole, "response": response},
    )


def _fields(layers: Sequence[Layer], pixel_mm: NDArray[np.float64]) -> pd.DataFrame:
    rows = []
    for number, layer in enumerate(layers, 1):
        pixels, step = receptive_field(layers[:number])
        height, width = pixels * pixel_mm
        sizes = {"field_pixels": pixels, "width_mm": width, "height_mm": height}
        rows.append({"layer": number, **sizes, **vars(layer), "step_pixels": step})
    return pd.DataFrame(rows)


def _response_figure(
    picture: Picture, response: NDArray[np.float64], kernel: NDArray[np.float64], magnitude: bool
) -> Figure:
    """A kernel that keeps brightness keeps the window too; one that removes it has a sign."""
    image = picture.image(response)
    reach = float(np.percentile(np.abs(response), 95)) or 1.0
    if magnitude:
        image = replace(image, limits=(0, reach))
    elif abs(total := float(kernel.sum())) <= 0.01 * np.abs(kernel).sum():
        image = replace(image, limits=(-reach, reach), grey=False, diverging=True)
    else:
        low, high = sorted(total * end for end in image.limits)
        image = replace(image, limits=(low, high))
    colours = ("blue", "red") if image.diverging else ("black", "white")
    ends = [f"{format_number(end)} {c}" for end, c in zip(image.limits, colours, strict=True)]
    title = f"Response, {ends[0]} to {ends[1]}"
    panels = [
        picture_panel(f"Slice, {picture.width}", [picture.image()]),
        picture_panel(title, [image]),
    ]
    return Figure("response", "The kernel’s response", panels, 2)


def _field_figures(whole: Picture, fields: pd.DataFrame) -> list[Figure]:
    picture = whole.cut(max(60, 2 * fields[["width_mm", "height_mm"]].to_numpy().max()))
    x, y = picture.in_mm(*(picture.focus + 0.5))
    across = x + np.outer(fields["width_mm"], [-0.5, 0.5, 0.5, -0.5, -0.5, np.nan])
    up = y + np.outer(fields["height_mm"], [-0.5, -0.5, 0.5, 0.5, -0.5, np.nan])
    squares = [
        Line(across.ravel(), up.ravel(), style="thin", color=_FIELD_COLOR),
        Line(across[-1], up[-1], color=_FIELD_COLOR),
    ]
    numbers, widths = fields["layer"].to_numpy(), fields["width_mm"].to_numpy()
    growth = Panel(
        Axis("Layer", ticks={n: str(n) for n in numbers[:: len(numbers) // 9 + 1].tolist()}),
        Axis("Field across (mm)", limits=(0, 1.05 * widths.max())),
        [Line(numbers, widths), Points(numbers, widths)],
    )
    drawn = picture_panel("", [picture.image(), *picture.borders(), *squares], axes=True)
    return [
        Figure("receptive_field", "Each layer’s receptive field", [drawn]),
        Figure("field_growth", "Receptive field by layer", [growth]),
    ]


ANALYSIS = Analysis(
    title="Convolution and receptive field",
    summary="A preset or your own kernel on a slice, and how far a network sees, in millimetres",
    params=Params,
    run=run,
    reads_images=True,
    restate=restate,
)
