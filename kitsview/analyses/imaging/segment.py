"""A tumour mask with no training: from clusters within a box, or from a few scribbles."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, CaseChoice, Destination, Live
from kitsview.analyses.imaging import _segmented
from kitsview.analyses.imaging._segmented import Site
from kitsview.analyses.imaging._slices import read_scan, tumour_of
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.inputs import protect_inputs
from kitsview.core.atomic import refuse_overwriting
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.imaging import formats
from kitsview.imaging.editing.edges import from_voxels, voxels_of
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Box, Region, enclosing_box
from kitsview.imaging.segmentation.strokes import FOUND_COLOR, Strokes
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume

if TYPE_CHECKING:
    from kitsview.imaging.segmentation.clusters import Clusters

_METHODS = {
    "k-means": "k-means",
    "mixture": "a Gaussian mixture",
    "spectral": "spectral clustering",
    "random-walker": "the random walker",
}
_TUMOUR_LABEL = 2
_MARGIN_MM, _SIDE_MM = 10.0, 60.0
_MOST_BOX_VOXELS = 40_000_000


class Params(BaseParams):
    case: Annotated[str, CaseChoice()] = Field(title="Case", description="Whose scan to segment.")
    method: Literal["k-means", "mixture", "spectral", "random-walker"] | None = Field(
        None, title="Method", description="By default spectral, or with scribbles the walker."
    )
    clusters: Annotated[int | None, Live(2, 24)] = Field(
        None, title="Clusters", description="By default 16 for spectral, or 4.", ge=2, le=32
    )
    smoothing_mm: Annotated[float, Live(0, 5)] = Field(
        1, title="Smoothing (mm)", description="The SD of a blur before clustering.", ge=0, le=20
    )
    centre: tuple[float, float, float] | None = Field(
        None,
        title="Centre (R A S, mm)",
        description="A point in the tumour, as the status bar shows it: the middle of the box, and "
        "the seed that picks the cluster. By default, the middle of the case's largest tumour.",
    )
    size_mm: float | None = Field(
        None,
        title="Box (mm)",
        description="Its side. By default 60, or the case's tumour with 10 to spare.",
        ge=5,
        le=2000,
    )
    scribbles: Path | None = Field(
        None, title="Scribbles", description="A mask: 1 inside the tumour, 2 outside, 0 elsewhere."
    )
    contrast: Annotated[float, Live(2, 200, log=True), Advanced()] = Field(
        15,
        title="Spectral contrast (HU)",
        description="Cells that differ by much more than this are hardly joined.",
        ge=1e-6,
    )
    cell_mm: Annotated[float | None, Live(), Advanced()] = Field(
        None,
        title="Spectral cell (mm)",
        description="The size and reach of the graph's cells. By default, as fine as 8,000 allow.",
        ge=0.1,
        le=100,
    )
    layer: Annotated[Literal["tumour", "clusters"], Live(), Advanced()] = Field(
        "tumour", title="Show in the viewer", description="What was found, or every cluster."
    )
    save: Annotated[Path | None, Destination("Mask", ".nii.gz"), Advanced()] = Field(
        None, title="Save the mask", description="A new file, on the scan's grid."
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    case, walks = cohort[params.case], _method(params) == "random-walker"
    if walks and not params.scribbles:
        cause = "The random walker needs scribbles. In the window, press 7 and draw them."
        raise ChoiceNeededError(cause, "scribbles")
    if params.scribbles and not walks:
        raise InputError("Only the random walker reads scribbles.", "Choose it, or give none.")
    if save := params.save and params.save.expanduser():
        protect_inputs(save, cohort)
        refuse_overwriting(save, [params.scribbles.expanduser()] if params.scribbles else [])
    image, mask, notes = read_scan(case, context)
    if params.scribbles:
        result = _walk(case, image, tumour_of(mask), params.scribbles.expanduser(), notes, context)
    else:
        result = _cluster(_boxed(image, tumour_of(mask), params, notes), params, context)
    if save:
        formats.write_mask(result.artefacts["masks"][case.id], save, image=case.image_path)
        result.notes.append(f"Saved the mask as {save}.")
    return result


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    if params.scribbles:
        return replace(earlier)
    return _cluster(earlier.artefacts["site"], params, context)


def _method(params: Params) -> str:
    return params.method or ("random-walker" if params.scribbles else "spectral")


def _boxed(image: Volume, tumour: Region, params: Params, notes: list[str]) -> Site:
    from kitsview.imaging.radiomics.lesion import largest_parts

    grid = image.grid
    if params.centre:
        place = grid.to_index(params.centre)
        if not ((place >= -0.5) & (place < np.subtract(grid.shape, 0.5))).all():
            middle = " ".join(f"{mm:z.0f}" for mm in grid.to_world(np.divide(grid.shape, 2)))
            cause = f"The centre lies outside the scan of {params.case}, whose middle is {middle}."
            raise InputError(cause, "Give R, A and S in millimetres, as the status bar shows them.")
        seed = np.floor(place + 0.5).astype(np.int64)
    elif tumour.voxels:
        (lesion,) = largest_parts(tumour, 1)
        seed = lesion.nearest_voxel(grid.to_world(voxels_of(lesion).mean(axis=0)))
        notes.append("The reference placed the seed and the box, which makes the task easier.")
    else:
        raise ChoiceNeededError(f"{params.case} has no tumour mask to centre a box on.", "centre")
    seeds = from_voxels(grid, seed[None])
    if params.centre or params.size_mm:
        box = _padded(seeds, (params.size_mm or _SIDE_MM) / 2)
    else:
        box = _padded(lesion, _MARGIN_MM)
    if np.prod(box[1] - box[0]) > _MOST_BOX_VOXELS:
        raise InputError(f"The box holds over {_MOST_BOX_VOXELS:,} voxels.", "Make it smaller.")
    return Site.of(image, box, seeds, tumour, notes)


def _padded(region: Region, margin_mm: float, *others: Region) -> Box:
    grid, (low, high) = region.grid, enclosing_box(region, *others)
    margin = np.rint(margin_mm / np.array(grid.spacing)).astype(np.int64)
    return (low - margin).clip(0), np.minimum(high + margin, grid.shape)


def _cluster(site: Site, params: Params, context: Context) -> Result:
    from kitsview.imaging.segmentation.clusters import Clusters, smoothed

    context.report(0.3, "Clustering")
    image, method, fit = smoothed(site.image, params.smoothing_mm), _method(params), None
    if not np.ptp(image.array):
        raise InputError("Every voxel of the box has the same value.", "Move it, or enlarge it.")
    if method == "spectral":
        count = params.clusters or 16
        clusters = Clusters.by_graph(image, count, params.contrast, params.cell_mm, context.report)
    else:
        clusters, fit = _segmented.by_intensity(image, params.clusters or 4, method == "mixture")
    seeded, piece = clusters.piece_at(site.seed)
    result = _result(site, params.case, method, piece.moved(site.box[0], site.grid))
    table = result.tables["clusters"] = _segmented.cluster_table(site, clusters, seeded)
    result.figures += _segmented.cluster_figures(site, clusters, table, fit)
    result.notes.append(
        "The tumour is taken to be the connected piece of the seed’s cluster. Clusters know no "
        "anatomy: they split a tumour of mixed values, and join it to tissue that looks alike."
    )
    if (piece.box[0] == 0).any() or (piece.box[1] == site.image.grid.shape).any():
        result.notes.append("The piece reaches the side of the box, so it has probably leaked.")
    if params.layer == "clusters":
        result.artefacts["overlays"] = {params.case: partial(_cluster_layer, site, clusters)}
    return result


def _walk(
    case: Case, image: Volume, tumour: Region, path: Path, notes: list[str], context: Context
) -> Result:
    from kitsview.imaging.segmentation.seeded import grow_from_strokes

    if case.mask_path and case.mask_path.resolve() == path.resolve():
        remedy = "Give scribbles: 1 inside the tumour, 2 outside it."
        raise InputError("This is the case’s own mask.", remedy, path)
    strokes, read = Strokes.of(formats.read_mask(path, image=case.image_path), image.grid)
    context.report(0.0, "Walking")
    found = grow_from_strokes(image, strokes, context.report)
    notes += read
    if not strokes.outside.voxels:
        notes.append("No stroke lies outside, so the tumour was sought only near those inside.")
    site = Site.of(image, _padded(found, 1.5 * _MARGIN_MM), strokes.inside, tumour, notes)
    return _result(site, case.id, "random-walker", found, strokes)


def _result(
    site: Site, case: str, method: str, found: Region, strokes: Strokes | None = None
) -> Result:
    agreement = site.agreement(found)
    values = site.image.array[tuple((voxels_of(found) - site.box[0]).T)]
    summary = f"In {case}, {_METHODS[method]} finds {_segmented.volume_cm3(found):,.2f} cm³"
    if len(agreement):
        summary += f", with a Dice of {agreement['dice'][0]:.3f} against the reference."
    else:
        summary += ". The case has no tumour mask to score it against."
    return Result(
        summary,
        {
            "agreement": agreement,
            "found": pd.DataFrame([_segmented.describe_values(values, site.grid)]),
        },
        site.columns(),
        [_segmented.outlines_figure(site, found, strokes.by_color() if strokes else {})],
        list(site.notes),
        {
            "site": site,
            "masks": {
                case: Mask(
                    site.grid, {_TUMOUR_LABEL: found}, LabelSet({_TUMOUR_LABEL: Label("tumor")})
                )
            },
            "overlays": {case: partial(_found_layer, site, found)},
        },
    )


def _found_layer(site: Site, found: Region) -> ValueMap:
    layer = ValueMap.of_regions("Segmentation", {"Found": (found, FOUND_COLOR)})
    return replace(layer, faint=True, focus=site.image.grid.to_world(site.seed))


def _cluster_layer(site: Site, clusters: "Clusters") -> ValueMap:
    volume = Volume(clusters.numbers + np.float32(1), site.image.affine)
    limits = (1, float(volume.array.max()))
    return ValueMap("Cluster", volume, limits, focus=volume.grid.to_world(site.seed), faint=True)


ANALYSIS = Analysis(
    title="Segment a tumour",
    summary="k-means, a Gaussian mixture or spectral clusters in a box, or a walk from scribbles",
    params=Params,
    run=run,
    reads_images=True,
    restate=restate,
)
