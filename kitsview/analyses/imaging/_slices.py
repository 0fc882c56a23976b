"""One slice of a case, the way up that the viewer shows it, and its picture in a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from kitsview.analyses.contract import Advanced, BaseParams, CaseChoice, Live
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, HeatMap, Line, Mark, Panel
from kitsview.core.result import Result
from kitsview.imaging.grid import Grid
from kitsview.imaging.label_roles import kidney_labels, lesion_labels, main_label
from kitsview.imaging.mask import Mask
from kitsview.imaging.outlines import outline
from kitsview.imaging.probing import may_be_ct, sample_of, window_of
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

Plane = Literal["sagittal", "coronal", "axial"]
PLANES: tuple[Plane, ...] = ("sagittal", "coronal", "axial")
"""In the order of their normals: right, anterior, superior."""
KIDNEY, TUMOUR = 1, 2
COLORS = {KIDNEY: "#3fd0ff", TUMOUR: "#ffb000"}

_WINDOW_HU = (-150.0, 350.0)


class SliceParams(BaseParams):
    case: Annotated[str, CaseChoice(), Live()] = Field(title="Case", description="Whose scan.")
    plane: Annotated[Plane, Live(), Advanced()] = Field(
        "axial", title="Plane", description="Of the slice."
    )
    slice: Annotated[int | None, Live(), Advanced()] = Field(
        None,
        title="Slice",
        description="Its number from 1, as the viewer shows it. By default, the tumour's largest.",
        ge=1,
    )
    view_mm: Annotated[float, Live(30, 500), Advanced()] = Field(
        140, title="View (mm)", description="The side of the part that is shown.", ge=10, le=2000
    )


@dataclass(frozen=True)
class Shading:
    unit: str
    """Empty for an image that is plainly not CT."""
    limits: tuple[float, float]

    @classmethod
    def of(cls, image: Volume) -> "Shading":
        if may_be_ct(values := sample_of(image)):
            return cls("HU", _WINDOW_HU)
        width, level = window_of(values)
        return cls("", (level - width / 2, level + width / 2))


@dataclass(frozen=True, eq=False)
class Picture:
    """Rows run down the screen and columns across it."""

    values: NDArray[np.float32]
    labels: NDArray[np.uint8]
    """KIDNEY, TUMOUR or 0."""
    pixel_mm: NDArray[np.float64]
    shading: Shading
    title: str = ""
    source: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def focus(self) -> NDArray[np.float64]:
        """The row and column of the tumour's middle, or else of the slice's."""
        tumour = np.argwhere(self.labels == TUMOUR)
        if not len(tumour):
            return (np.array(self.labels.shape) - 1) / 2
        return tumour[np.linalg.norm(tumour - np.median(tumour, axis=0), axis=1).argmin()] * 1.0

    @property
    def width(self) -> str:
        return f"{self.labels.shape[1] * self.pixel_mm[1]:.0f} mm wide"

    def view(self, side_mm: float) -> tuple[slice, ...]:
        """A square around the focus, moved to lie within the slice."""
        sizes = np.clip(np.rint(side_mm / self.pixel_mm), 1, self.labels.shape).astype(int)
        low = np.clip(np.rint(self.focus - (sizes - 1) / 2), 0, self.labels.shape - sizes)
        return tuple(slice(int(at), int(at + size)) for at, size in zip(low, sizes, strict=True))

    def cut(self, side_mm: float) -> "Picture":
        view = self.view(side_mm)
        return replace(self, values=self.values[view], labels=self.labels[view])

    def in_mm(self, rows: ArrayLike, columns: ArrayLike) -> tuple[Any, Any]:
        """Across and up, from the lower left corner, of places counted from the upper left."""
        up = (self.labels.shape[0] - np.asarray(rows)) * self.pixel_mm[0]
        return np.asarray(columns) * self.pixel_mm[1], up

    def image(self, values: ArrayLike | None = None) -> HeatMap:
        height, width = (self.labels.shape * self.pixel_mm).tolist()
        shown = self.values if values is None else values
        return HeatMap(shown, "", self.shading.limits, extent=(0, width, 0, height), grey=True)

    def border(self, inside: NDArray[Any], color: str, name: str = "") -> list[Mark]:
        ends = np.pad(outline(inside).astype(float), ((0, 0), (0, 2)), constant_values=np.nan)
        x, y = self.in_mm(ends[:, 1::2].ravel(), ends[:, ::2].ravel())
        return [Line(x, y, color=color, name=name)] if len(x) else []

    def borders(self) -> list[Mark]:
        return [m for own, color in COLORS.items() for m in self.border(self.labels == own, color)]


def picture_panel(title: str, marks: Sequence[Mark], axes: bool = False) -> Panel:
    x, y = (Axis(label if axes else "", hidden=not axes) for label in ("Across (mm)", "Up (mm)"))
    return Panel(x, y, marks, title, square=True)


def flat(array: NDArray[Any], grid: Grid, plane: Plane, index: int) -> NDArray[Any]:
    """A copy of one slice, counted along the array's own axis."""
    from kitsview.imaging.planes import upright

    normal = PLANES.index(plane)
    slab = array[(slice(None),) * grid.anatomical_axes[normal] + (slice(index, index + 1),)]
    return upright(slab, grid)[::-1].squeeze(2 - normal).copy()


def pixel_size(grid: Grid, plane: Plane) -> NDArray[np.float64]:
    """Down and across."""
    return np.delete(np.take(grid.spacing, grid.anatomical_axes), PLANES.index(plane))[::-1]


def read_scan(case: Case, context: Context) -> tuple[Volume, Mask, list[str]]:
    """The image, its mask on the same grid, which is empty for a bare scan, and their notes."""
    from kitsview.imaging.matching import check_fit, on_grid

    image = case.read_image(progress=context.report)
    mask = case.read_mask() if case.masks else Mask(image.grid, {})
    notes = [*image.notes, *mask.notes, *check_fit(mask, image.grid)]
    return image, on_grid(mask, image.grid), notes


def tumour_of(mask: Mask) -> Region:
    """The tumour, or else the likeliest lesion. Kidneys alone have none."""
    named = mask.labels.find("tumor")
    lesions = [named] if named else lesion_labels(mask)
    return mask.region(main_label(replace(mask, regions={n: mask.region(n) for n in lesions})) or 0)


def read_picture(
    cohort: Cohort, params: SliceParams, context: Context, earlier: Result | None = None
) -> Picture:
    """An earlier result's is reused if it is of the same slice."""
    from kitsview.imaging.perturbing.slices import Slice
    from kitsview.imaging.segmentation.block import known_values

    source = (params.case, params.plane, params.slice)
    if earlier and earlier.artefacts["picture"].source == source:
        return earlier.artefacts["picture"]
    image, mask, notes = read_scan(cohort[params.case], context)
    grid, tumour = image.grid, tumour_of(mask)
    axis = grid.anatomical_axes[PLANES.index(params.plane)]
    index = Slice.through(tumour, params.plane).index if tumour.voxels else grid.shape[axis] // 2
    index = params.slice - 1 if params.slice else index
    if index >= grid.shape[axis]:
        cause = f"{params.case} has no {params.plane} slice {params.slice}."
        raise InputError(cause, f"Choose one from 1 to {grid.shape[axis]}.")
    labels = np.zeros(
        [1 if n == axis else size for n, size in enumerate(grid.shape)], np.uint8, "F"
    )
    for value, region in ((KIDNEY, mask.region(*kidney_labels(mask))), (TUMOUR, tumour)):
        region.section(axis, index).paint(labels, value, index * np.eye(3, dtype=int)[axis])
    return Picture(
        known_values(flat(image.array, grid, params.plane, index)),
        flat(labels, grid, params.plane, 0),
        pixel_size(grid, params.plane),
        Shading.of(image),
        f"{params.plane} slice {index + 1} of {params.case}",
        source,
        tuple(notes),
    )
