"""Where `segment` looks, and how what it found is scored and drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kitsview.analyses import scoring
from kitsview.analyses.imaging._slices import (
    COLORS,
    PLANES,
    TUMOUR,
    Picture,
    Plane,
    Shading,
    flat,
    picture_panel,
    pixel_size,
)
from kitsview.core.columns import Column, Dictionary
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, Line, Mark, Panel, Points, Rule
from kitsview.imaging.editing.edges import to_array
from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Box, Region
from kitsview.imaging.segmentation.strokes import FOUND_COLOR
from kitsview.imaging.volume import Volume

if TYPE_CHECKING:
    from kitsview.imaging.segmentation.clusters import Clusters
    from kitsview.stats.intensity_mixture import Mixture

_METRICS = ("dice", "hd95_mm", "assd_mm", "surface_dice", "volume_change_percent")


@dataclass(frozen=True, eq=False)
class Site:
    """A box of the scan, which is all that a result keeps of it."""

    grid: Grid
    box: Box
    image: Volume
    shading: Shading
    seed: NDArray[np.int64]
    """A voxel of the box."""
    references: Mapping[str, Region]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, scan: Volume, box: Box, seeds: Region, tumour: Region, notes: list[str]) -> "Site":
        """The reference is the lesions that the seeds lie in, or else the nearest."""
        from kitsview.imaging.editing.filling import part_at
        from kitsview.imaging.segmentation.seeded import parts_under

        grid, references = scan.grid, {}
        seed = seeds.nearest_voxel(grid.to_world(np.mean(seeds.box, axis=0) - 0.5))
        if tumour.voxels:
            if not (lesion := parts_under(seeds, tumour)).voxels:
                lesion = part_at(tumour, tumour.nearest_voxel(grid.to_world(seed)))
            references["lesion"] = lesion
            references |= {"label": tumour} if lesion.voxels < tumour.voxels else {}
        image = Volume(scan.array[tuple(map(slice, *box))].copy(), grid.box(*box).affine)
        return cls(grid, box, image, Shading.of(scan), seed - box[0], references, tuple(notes))

    def slice_of(self, array: NDArray[Any], plane: Plane) -> NDArray[Any]:
        """Through the seed."""
        axis = self.grid.anatomical_axes[PLANES.index(plane)]
        return flat(array, self.image.grid, plane, int(self.seed[axis]))

    def picture(self, plane: Plane) -> Picture:
        values = self.slice_of(self.image.array, plane)
        labels = np.zeros(values.shape, np.uint8)
        return Picture(values, labels, pixel_size(self.grid, plane), self.shading)

    def agreement(self, found: Region) -> pd.DataFrame:
        from kitsview.imaging.agreement import Agreement

        rows = [
            {
                "reference": name,
                **scoring.scores(Agreement(region, found), _METRICS),
                "reference_cm3": volume_cm3(region),
            }
            for name, region in self.references.items()
        ]
        return pd.DataFrame(rows, columns=["reference", *_METRICS, "reference_cm3"])

    def columns(self) -> Dictionary:
        references = {"lesion": "This lesion", "label": "The whole label"}
        unit = self.shading.unit
        return {
            **scoring.agreement_columns(),
            "reference": Column("Against", kind="category", levels=references),
            "reference_cm3": Column("Reference", "cm³", decimals=2),
            "cluster": Column("Cluster"),
            "mean": Column("Mean", unit, decimals=1),
            "sd": Column("SD", unit, decimals=1),
            "seeded": Column("Holds the seed", kind="boolean"),
            "tumor_percent": Column(
                "Of the reference", "%", decimals=1, description="Its share in this cluster."
            ),
        }


def volume_cm3(region: Region) -> float:
    return region.voxels * region.grid.voxel_volume / 1000


def describe_values(values: NDArray[Any], grid: Grid) -> dict[str, float]:
    values = values[np.isfinite(values)].astype(float)
    spread = {"mean": values.mean(), "sd": values.std()} if len(values) else {}
    return {"volume_cm3": len(values) * grid.voxel_volume / 1000, **spread}


def by_intensity(image: Volume, count: int, mixed: bool) -> "tuple[Clusters, Mixture | None]":
    from kitsview.imaging.segmentation.clusters import Clusters
    from kitsview.stats.codebook import Histogram, fit_centres, nearest
    from kitsview.stats.intensity_mixture import coarsened, fit_mixture

    # Whole numbers are counted, not sorted, and over a CT's range rounding loses nothing.
    whole = np.ptp(image.array) > 200 and np.abs(image.array).max() < 2**15 - 1
    histogram = Histogram.of(np.rint(image.array).astype(np.int16) if whole else image.array)
    if len(histogram.values) < count:
        cause = f"The box holds too few different values for {count} clusters."
        raise InputError(cause, "Ask for fewer, or make the box larger.")
    if mixed:
        fit = fit_mixture(histogram, count)
        return Clusters(image, fit.likeliest(image.array, histogram)), fit
    numbers = nearest(image.array, fit_centres(coarsened(histogram), count))
    return Clusters(image, numbers.astype(np.uint8)), None


def cluster_table(site: Site, clusters: "Clusters", seeded: int) -> pd.DataFrame:
    rows, lesion = [], site.references.get("lesion")
    within = clusters.numbers[to_array(lesion, *site.box)] if lesion else np.empty(0)
    for number in np.flatnonzero(np.bincount(clusters.numbers.ravel())):
        values = describe_values(clusters.image.array[clusters.numbers == number], site.grid)
        share = {"tumor_percent": 100 * (within == number).sum() / lesion.voxels} if lesion else {}
        rows.append({"cluster": number + 1, **values, "seeded": number == seeded, **share})
    return pd.DataFrame(rows)


def outlines_figure(site: Site, found: Region, strokes: Mapping[str, Region]) -> Figure:
    """`strokes` are by colour."""
    drawn = {color: to_array(region, *site.box) for color, region in strokes.items()}
    if site.references:
        drawn[COLORS[TUMOUR]] = to_array([*site.references.values()][-1], *site.box)
    drawn[FOUND_COLOR] = to_array(found, *site.box)
    seed = np.zeros(site.image.grid.shape, bool)
    seed[tuple(site.seed)] = not strokes
    panels = []
    for plane in PLANES[::-1]:
        picture = site.picture(plane)
        marks: list[Mark] = [picture.image()]
        for color, inside in drawn.items():
            marks += picture.border(site.slice_of(inside, plane), color)
        for place in np.argwhere(site.slice_of(seed, plane)):
            marks.append(Points(*picture.in_mm(*(place[:, None] + 0.5)), color=FOUND_COLOR))
        panels.append(picture_panel(f"{plane.title()}, {picture.width}", marks))
    title = "Found (pink)" + " and the reference (amber)" * bool(site.references)
    return Figure("segmentation", title, panels, 3)


def cluster_figures(
    site: Site, clusters: "Clusters", table: pd.DataFrame, fit: "Mixture | None"
) -> list[Figure]:
    picture = site.picture("axial")
    numbers = picture.image(site.slice_of(clusters.numbers, "axial") + 1.0)
    numbers = replace(numbers, title="Cluster", limits=(1, table["cluster"].max()), grey=False)
    panels = [
        picture_panel(
            "As clustered", [picture.image(site.slice_of(clusters.image.array, "axial"))]
        ),
        picture_panel("Clusters, from the darkest", [numbers]),
    ]
    counts, edges = np.histogram(clusters.image.array, 80)
    middles, width = (edges[1:] + edges[:-1]) / 2, float(edges[1] - edges[0])
    marks: list[Mark] = [Bars(middles, 100 * counts / counts.sum(), width, series=None)]
    if fit:
        x = np.linspace(edges[0], edges[-1], 400)
        curves = 100 * width * np.exp(fit.log_densities(x))
        marks += [Line(x, y, name=f"Cluster {n + 1}", series=n) for n, y in enumerate(curves)]
    else:
        marks += [Rule(x=mean, series=1) for mean in table["mean"]]
    title = "Values in the box, and each cluster’s " + ("curve" if fit else "mean")
    histogram = Panel(Axis(Column("Value", site.shading.unit).title), Axis("Voxels (%)"), marks)
    return [Figure("clusters", "Clusters", panels, 2), Figure("values", title, [histogram])]
