"""The fields of a NIfTI header that say what the voxels are and where they lie.

nibabel is not asked: importing it also imports pydicom, which together take longer than
measuring a mask does.
"""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.formats import problems

LONGEST_HEADER = 540

# Format, for `struct`, and byte offset in NIfTI-1, then in NIfTI-2.
_FIELDS = {
    "magic": (("4s", 344), ("4s", 4)),
    "dim": (("8h", 40), ("8q", 16)),
    "datatype": (("h", 70), ("h", 12)),
    "pixdim": (("8f", 76), ("8d", 104)),
    "vox_offset": (("f", 108), ("q", 168)),
    "scl_slope": (("f", 112), ("d", 176)),
    "scl_inter": (("f", 116), ("d", 184)),
    "xyzt_units": (("B", 123), ("i", 500)),
    "qform_code": (("h", 252), ("i", 344)),
    "sform_code": (("h", 254), ("i", 348)),
    "quatern": (("3f", 256), ("3d", 352)),
    "qoffset": (("3f", 268), ("3d", 376)),
    "srow": (("12f", 280), ("12d", 400)),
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
            struct.pack(f"{order}i", size): (version, size, order)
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
            values = struct.unpack_from(self._order + kind, start, offset)
            self.fields[name] = list(values) if len(values) > 1 else values[0]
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
