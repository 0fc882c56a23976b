"""Each perturbation as one number, for a slider or a sweep. Importing this compiles nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kitsview.imaging.perturbing.disagreement import MAX_OFFSET_MM, MAX_RANDOM_MM

Plane = Literal["axial", "coronal", "sagittal"]
PLANES: tuple[Plane, ...] = ("sagittal", "coronal", "axial")
"""Those across the right, anterior and superior axes."""
End = Literal["superior", "inferior", "both"]

Name = Literal[
    "offset",
    "random",
    "scale",
    "rotate-axial",
    "rotate-coronal",
    "rotate-sagittal",
    "smooth",
    "dilate",
    "erode",
    "dilate-voxels",
    "erode-voxels",
    "noise",
    "end-slices",
    "miss",
    "island",
    "thicken",
    "speckle",
    "shift-right",
    "shift-anterior",
    "shift-superior",
]


@dataclass(frozen=True)
class Step:
    title: str
    unit: str
    limits: tuple[float, float]
    usual: tuple[float, float]
    """The range of a slider, and of a sweep by default."""
    about: str
    decimals: int = 1
    """With none, it is a count."""
    seeded: bool = False
    part: tuple[str, int] | None = None
    """The field of Perturbation, and the place in it, if it is one of three."""


def _rotation(plane: Plane) -> Step:
    about = f"Turn each lesion about its centroid, in the {plane} plane."
    part = "rotate", PLANES.index(plane)
    return Step(f"Rotate {plane}", "°", (-360, 360), (-45, 45), about, part=part)


def _shift(way: str, axis: int) -> Step:
    about = f"Move it towards the patient's {way}, by whole voxels."
    return Step(f"Shift {way}", "mm", (-1000, 1000), (-20, 20), about, part=("shift", axis))


STEPS: Mapping[Name, Step] = {
    "offset": Step(
        "Offset",
        "mm",
        (-MAX_OFFSET_MM, MAX_OFFSET_MM),
        (-5, 5),
        "Move the smooth surface out, or in if negative, even by less than a voxel.",
        decimals=2,
    ),
    "random": Step(
        "Random error",
        "mm",
        (0, MAX_RANDOM_MM),
        (0, 2),
        "Displace the smooth surface at random, with this standard deviation.",
        decimals=2,
        seeded=True,
    ),
    "scale": Step("Scale", "%", (-90, 200), (-25, 25), "Enlarge each lesion about its centroid."),
    "rotate-axial": _rotation("axial"),
    "rotate-coronal": _rotation("coronal"),
    "rotate-sagittal": _rotation("sagittal"),
    "smooth": Step(
        "Smooth", "mm", (0, 20), (0, 5), "Blur with a Gaussian of this SD, and keep the volume."
    ),
    "dilate": Step("Dilate", "mm", (0, 100), (0, 10), "Add the voxels this close to the label."),
    "erode": Step(
        "Erode", "mm", (0, 100), (0, 10), "Remove the voxels this close to the background."
    ),
    "dilate-voxels": Step(
        "Dilate by voxels", "", (0, 100), (0, 5), "Add so many layers of face neighbours.", 0
    ),
    "erode-voxels": Step(
        "Erode by voxels", "", (0, 100), (0, 5), "Remove so many layers of face neighbours.", 0
    ),
    "noise": Step(
        "Roughen",
        "mm",
        (0, 100),
        (0, 10),
        "Warp the surface at random by up to this much, in whole voxels.",
        seeded=True,
    ),
    "end-slices": Step(
        "End slices",
        "",
        (-100, 100),
        (-5, 5),
        "Repeat the largest lesion's last axial outline, or drop slices if negative.",
        0,
    ),
    "miss": Step(
        "Miss lesion", "", (0, 10_000), (0, 5), "Leave out one lesion: 1 is the largest.", 0
    ),
    "island": Step(
        "False island",
        "mm",
        (0, 100),
        (0, 20),
        "Add a ball of this diameter, 10 mm away in a random direction.",
        seeded=True,
    ),
    "thicken": Step(
        "Thicker slices",
        "mm",
        (0, 50),
        (0, 10),
        "Give each axial slab of this thickness one outline.",
        seeded=True,
    ),
    "speckle": Step(
        "Speckle",
        "%",
        (0, 100),
        (0, 50),
        "Remove this share of the border voxels at random, and add as many outside.",
        seeded=True,
    ),
    "shift-right": _shift("right", 0),
    "shift-anterior": _shift("anterior", 1),
    "shift-superior": _shift("superior", 2),
}


def as_fields(sizes: Mapping[Name, float]) -> dict[str, Any]:
    """The keywords of Perturbation."""
    fields: dict[str, Any] = {}
    for name, size in sizes.items():
        if part := STEPS[name].part:
            earlier = fields.get(part[0], (0.0, 0.0, 0.0))
            fields[part[0]] = (*earlier[: part[1]], size, *earlier[part[1] + 1 :])
        else:
            fields[name.replace("-", "_")] = size if STEPS[name].decimals else round(size)
    return fields
