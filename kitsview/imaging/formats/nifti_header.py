"""The fields of a NIfTI header that say what the voxels are and where they lie.

nibabel is not asked: importing it also imports pydicom, which together take longer than
measuring a mask does.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.formats import problems

LONGEST_HEADER = 540

# Type and byte offset in NIfTI-1, then in NIfTI-2.
_FIELDS = {
    "magic": (("S4", 344), ("S4", 4)),
    "dim": (("8i2", 40), ("8i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl_slope": (("f4", 112), ("f8", 176)),
    "scl_inter": (("f4", 116), ("f8", 184)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quatern": (("3f4", 256), ("3f8", 352)),
    "qoffset": (("3f4", 268), ("3f8", 376)),
    "srow": (("12f4", 280), ("12f8", 400)),
}
_TYPES = {2: "u1", 512: "u2", 768: "u4", 1280: "u8", 256: "i1", 4: "i2", 8: "i4", 1024: "i8"}
_TYPES |= {16: "f4", 64: "f8"}
_OTHER_TYPES = {1: "single bits", 128: "RGB colours", 2304: "RGBA colours", 1536: "128 bits wide"}
_OTHER_TYPES |= dict.fromkeys((32, 1792, 2048), "complex")
_MILLIMETRES_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_QUATERNION_ROUNDING = 3 * float(np.finfo(np.float32).eps)


class Header:
    def __init__(self, start: bytes, path: Path) -> None:
        known = {
            np.array(size, f"{order}i4").tobytes(): (version, size, order)
            for version, size in enumerate((348, LONGEST_HEADER))
            for order in "<>"
        }
        if start[:4] not in known:
            raise problems.misnamed("NIfTI")
        version, self.size, self._order = known[start[:4]]
        if len(start) < self.size:
            raise problems.cut_short(path)
        self.fields: dict[str, Any] = {}
        for name, places in _FIELDS.items():
            kind, offset = places[version]
            self.fields[name] = np.frombuffer(start, self._order + kind, 1, offset)[0].tolist()
        if not self.fields["magic"].startswith(b"n"):  # Analyze has other fields in these bytes
            self.fields.update(sform_code=0, qform_code=0, xyzt_units=0)
        handedness, *sizes = self.fields["pixdim"][:4]
        if self.fields["dim"][0] < 3:
            sizes[2] = sizes[2] or 1.0
        self.fields["pixdim"] = [-1.0 if handedness < 0 else 1.0, *map(abs, sizes)]

    @property
    def shape(self) -> tuple[int, ...]:
        rank, *sides = self.fields["dim"]
        if not 1 <= rank <= 7:
            raise ValueError(f"it claims {rank} dimensions")
        return tuple(sides[:rank])

    @property
    def dtype(self) -> np.dtype[Any]:
        code = self.fields["datatype"]
        if code in _OTHER_TYPES:
            raise problems.not_single_numbers(_OTHER_TYPES[code])
        if code not in _TYPES:
            raise ValueError(f"{code} is not a data type")
        return np.dtype(self._order + _TYPES[code])

    @property
    def scaling(self) -> tuple[float, float]:
        slope, intercept = self.fields["scl_slope"], self.fields["scl_inter"]
        if not slope or not math.isfinite(slope):
            return 1.0, 0.0
        return slope, intercept if math.isfinite(intercept) else 0.0

    @property
    def millimetres(self) -> float:
        return _MILLIMETRES_BY_UNIT_CODE.get(self.fields["xyzt_units"] & 7, 1.0)

    def placement(self) -> tuple[NDArray[np.float64], tuple[str, ...]]:
        """The sform, else the qform, else the voxel size alone; and what the user should know."""
        affine = np.eye(4)
        notes: tuple[str, ...] = ()
        if self.fields["sform_code"] > 0:
            affine[:3] = np.reshape(self.fields["srow"], (3, 4))
            if self.fields["qform_code"] > 0 and not np.allclose(
                affine[:3], self._qform(), rtol=0, atol=0.01
            ):
                notes = ("The file's qform and sform place it differently. The sform was used.",)
        elif self.fields["qform_code"] > 0:
            affine[:3] = self._qform()
        else:
            affine[:3, :3] = np.diag(self.fields["pixdim"][1:])
            notes = (problems.NO_ORIENTATION,)
        affine[:3] *= self.millimetres
        return affine, notes

    def _qform(self) -> NDArray[np.float64]:
        """Three rows of the affine; not numbers, if the quaternion is no rotation."""
        b, c, d = self.fields["quatern"]
        rest = 1 - (b * b + c * c + d * d)
        if not rest > -0.001:
            return np.full((3, 4), np.nan)
        a = math.sqrt(rest) if rest > _QUATERNION_ROUNDING else 0.0
        cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
        rotation = np.eye(3) + 2 * (a * cross + cross @ cross) / (a * a + 1 - rest)
        handedness, *sizes = self.fields["pixdim"]
        return np.column_stack([rotation * sizes * (1, 1, handedness), self.fields["qoffset"]])
