"""The convolutional filters of IBSI 2.

A filter's x, y and z run towards the patient's left, back and head, as in IBSI's phantoms,
however the array is stored. 2D filters work within axial slices.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid

Kind = Literal["mean", "log", "laws", "gabor", "wavelet", "simoncelli"]
Boundary = Literal["mirror", "nearest", "periodic", "zero"]
Pooling = Literal["none", "max", "mean"]

MAX_REACH = 256
"""How many voxels a kernel may reach from its centre."""

OWN_FIELDS: dict[str, tuple[str, ...]] = {
    "mean": ("support",),
    "log": ("sigma_mm", "cutoff"),
    "laws": ("kernels", "pooling", "energy_distance"),
    "gabor": ("sigma_mm", "wavelength_mm", "gamma", "angle", "pooling", "cutoff"),
    "wavelet": ("wavelet", "bands", "level", "pooling"),
    "simoncelli": ("level",),
}
"""What each kind reads, besides `dimensions` and `boundary`."""

_LIMITS = {
    "dimensions": (2, 3),
    "support": (1, 2 * MAX_REACH),
    "sigma_mm": (0.01, 100),
    "cutoff": (1, 10),
    "energy_distance": (0, MAX_REACH),
    "wavelength_mm": (0.01, 1000),
    "gamma": (0.01, 100),
    "angle": (-360, 360),
    "level": (1, 6),
}
_LAWS_KERNEL = "[LES][35]|[WR]5"
_EXAMPLE = "Write a filter such as log:sigma_mm=3 or wavelet:wavelet=db3,bands=LLH."


@dataclass(frozen=True)
class Filter:
    kind: Kind
    dimensions: int = 3
    """For Gabor, whose kernel is flat, 3 averages over the three anatomical planes."""
    boundary: Boundary = "mirror"
    pooling: Pooling = "none"
    """Anything else makes the response rotation-invariant."""
    support: int = 5
    """The mean filter's width in voxels."""
    sigma_mm: float = 2.0
    cutoff: float = 4.0
    """Gaussians end at so many sigmas."""
    kernels: str = "L5E5E5"
    energy_distance: int = 0
    """Above 0, Laws' energy: the mean absolute response within so many voxels."""
    wavelength_mm: float = 4.0
    gamma: float = 1.0
    angle: float = 0.0
    """Gabor's direction in degrees. With pooling, the step between its directions."""
    wavelet: str = "coif1"
    bands: str = "HHH"
    level: int = 1

    def __post_init__(self) -> None:
        for name, options in (("kind", Kind), ("boundary", Boundary), ("pooling", Pooling)):
            allowed = get_args(options)
            self._require(getattr(self, name) in allowed, name, f"one of: {', '.join(allowed)}")
        used = self.to_dict()
        for field in fields(self):
            value = getattr(self, field.name)
            self._require(field.name in used or value == field.default, field.name, "none")
            if field.name in _LIMITS:
                low, high = _LIMITS[field.name]
                noun = "a whole number" if field.type is int else "a number"
                valid = isinstance(value, int | float) and low <= value <= high
                valid = valid and (field.type is float or value == int(value))
                self._require(valid, field.name, f"{noun} from {low:g} to {high:g}")
                object.__setattr__(self, field.name, (int if field.type is int else float)(value))
        self._check_kind()

    def _check_kind(self) -> None:
        each = f"for each of its {self.dimensions} dimensions"
        if self.kind == "mean":
            self._require(self.support % 2 == 1, "support", "an odd number of voxels")
        elif self.kind == "laws":
            valid = re.fullmatch(f"({_LAWS_KERNEL}){{{self.dimensions}}}", str(self.kernels))
            self._require(valid, "kernels", f"one of L3, L5, E3, E5, S3, S5, W5 and R5 {each}")
        elif self.kind == "gabor" and self.pooling != "none":
            self._require(1 <= self.angle <= 180, "angle", "a step from 1 to 180 degrees")
        elif self.kind == "wavelet":
            import pywt

            valid = re.fullmatch(f"[LH]{{{self.dimensions}}}", str(self.bands))
            self._require(valid, "bands", f"L or H {each}")
            known = self.wavelet in pywt.wavelist(kind="discrete")
            self._require(known, "wavelet", "a PyWavelets name, such as haar, db3 or coif1")

    def _require(self, holds: object, name: str, wanted: str) -> None:
        if not holds:
            cause = f"The {self.kind} filter's {name} cannot be {getattr(self, name)!r}."
            raise InputError(cause, "Leave it out." if wanted == "none" else f"Give {wanted}.")

    @classmethod
    def parse(cls, text: str) -> "Filter":
        """Read what `str` writes, such as "log:sigma_mm=3,dimensions=2"."""
        kind, _, options = "".join(text.split()).partition(":")
        types = {field.name: field.type for field in fields(cls)[1:]}
        values: dict[str, Any] = {}
        for option in filter(None, options.split(",")):
            name, _, value = option.partition("=")
            try:
                values[name] = float(value) if types[name] in (int, float) else value
            except (KeyError, ValueError):
                raise InputError(f"A filter has no option “{option}”.", _EXAMPLE) from None
        return cls(kind.lower(), **values)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """The fields that this kind reads."""
        names = ("kind", *OWN_FIELDS[self.kind], "dimensions", "boundary")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        options = [f"{name}={value}".removesuffix(".0") for name, value in self.to_dict().items()]
        return f"{self.kind}:{','.join(options[1:])}"

    def margin(self, spacing: Sequence[float]) -> tuple[int, ...] | None:
        """How many voxels along each axis, beyond a region, decide the response inside it.

        None is the whole image, on whose size IBSI's Simoncelli filter depends.
        """
        return None if self.kind == "simoncelli" else self.reach(spacing)

    def reach(self, spacing: Sequence[float]) -> tuple[int, ...]:
        """The kernel's half-width along each axis, in voxels."""
        reach = tuple(self._reach(step) for step in spacing)
        if max(reach) > MAX_REACH:
            raise InputError(
                f"The filter reaches {max(reach):,} voxels, past the limit of {MAX_REACH}.",
                "Choose a smaller scale, or resample to larger voxels.",
            )
        return reach

    def _reach(self, step_mm: float) -> int:
        match self.kind:
            case "mean":
                return self.support // 2
            case "log":
                return int(self.cutoff * self.sigma_mm / step_mm + 0.5)
            case "laws":
                return 2 + self.energy_distance
            case "gabor":
                return math.ceil(self.cutoff * self.sigma_mm / min(self.gamma, 1) / step_mm)
            case "wavelet":
                import pywt

                return pywt.Wavelet(self.wavelet).dec_len // 2 * (2**self.level - 1)
            case "simoncelli":  # its tails never end, but have faded by here
                return 4 * 2**self.level

    def apply(self, array: NDArray[Any], grid: Grid) -> NDArray[np.float64]:
        """The response, in the array's own order. A voxel that is not a number stays so."""
        from kitsview.imaging.radiomics.filters.responses import respond

        return respond(self, array, grid)
