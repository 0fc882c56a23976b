"""Kernels as users type them, and how far a stack of layers sees."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import InputError

KERNELS = {
    "identity": "0 0 0; 0 1 0; 0 0 0",
    "box-blur": "1/9 1/9 1/9; 1/9 1/9 1/9; 1/9 1/9 1/9",
    "gaussian-blur": "1/16 1/8 1/16; 1/8 1/4 1/8; 1/16 1/8 1/16",
    "sharpen": "0 -1 0; -1 5 -1; 0 -1 0",
    "edge-enhance": "-1 -1 -1; -1 9 -1; -1 -1 -1",
    "emboss": "-2 -1 0; -1 1 1; 0 1 2",
    "sobel-across": "-1 0 1; -2 0 2; -1 0 1",
    "sobel-down": "-1 -2 -1; 0 0 0; 1 2 1",
    "laplacian": "0 1 0; 1 -4 1; 0 1 0",
}
NETWORKS = {
    "cnn": "conv3 pool2 conv3 pool2 conv3",
    "unet": "conv3 conv3 pool2 conv3 conv3 pool2 conv3 conv3 up2 conv3 conv3 up2 conv3 conv3",
}
WIDEST_KERNEL = 15
MOST_LAYERS = 60

_LARGEST_WEIGHT = 1e6
_COARSEST_STEP = 4096
_LAYER = re.compile(r"(conv|pool|up)([1-9]\d?)(?:s([1-9]\d?))?(?:d([1-9]\d?))?")


def parse_kernel(text: str) -> NDArray[np.float64]:
    """Rows parted by semicolons, lines or brackets, or a square's weights with no parting."""
    lines = re.split(r"[;\n\]]", re.sub(r"\s*/\s*", "/", text).replace("−", "-"))
    rows = [words for line in lines if (words := re.findall(r"[^\s,\[]+", line))]
    if len(rows) == 1 and (side := math.isqrt(len(rows[0]))) ** 2 == len(rows[0]):
        rows = [rows[0][start : start + side] for start in range(0, side**2, side)]
    example = f"Write them as in “{KERNELS['sobel-across']}”, with a point for decimals."
    if len(lengths := {len(row) for row in rows}) != 1:
        raise InputError("The rows of weights are not equally long.", example)
    if any(n % 2 == 0 or n > WIDEST_KERNEL for n in (len(rows), *lengths)):
        cause = f"The weights make a kernel of {len(rows)} × {len(rows[0])}"
        raise InputError(f"{cause}, but each side must be odd, up to {WIDEST_KERNEL}.", example)
    return np.array([[_weight(word, example) for word in row] for row in rows])


def _weight(word: str, example: str) -> float:
    above, slash, below = word.partition("/")
    try:
        weight = float(above) / float(below if slash else 1)
    except (ValueError, ZeroDivisionError):
        weight = math.nan
    if not abs(weight) <= _LARGEST_WEIGHT:
        raise InputError(f"The weight “{word[:20]}” is not a number within ±1,000,000.", example)
    return weight


@dataclass(frozen=True)
class Layer:
    kind: str
    """A padded "conv", a "pool", or an "up", which turns each unit into size × size."""
    size: int
    stride: int
    dilation: int

    def sources(self, first: NDArray[np.int64], last: NDArray[np.int64]) -> NDArray[np.int64]:
        """The first and last units below that feed each stretch of this layer's."""
        if self.kind == "up":
            return np.array([first, last]) // self.size
        span = (self.size - 1) * self.dilation
        padding = span // 2 if self.kind == "conv" else 0
        return np.array([first * self.stride, last * self.stride + span]) - padding


def parse_layers(text: str) -> list[Layer]:
    """A name from NETWORKS, or words such as conv3, conv5s2, conv3d4, pool2 and up2."""
    words = re.findall(r"[^\s,;]+", NETWORKS.get(text.strip().lower(), text.lower()))
    remedy = "Write cnn, unet, or layers such as “conv3 pool2 conv5s2 conv3d4 up2”."
    if not 0 < len(words) <= MOST_LAYERS:
        raise InputError(f"There must be from 1 to {MOST_LAYERS} layers.", remedy)
    layers = []
    for word in words:
        if not (match := _LAYER.fullmatch(word)) or (match[1] == "up" and (match[3] or match[4])):
            raise InputError(f"“{word[:20]}” is not a layer.", remedy)
        kind, size = match[1], int(match[2])
        stride = int(match[3] or (size if kind == "pool" else 1))
        layers.append(Layer(kind, size, stride, int(match[4] or 1)))
    if max(_downsampling(layers), _upsampling(layers)) > _COARSEST_STEP:
        cause = f"The layers change the scale more than {_COARSEST_STEP:,} times."
        raise InputError(cause, "Use fewer or smaller strides.")
    return layers


def receptive_field(layers: Sequence[Layer]) -> tuple[int, float]:
    """In pixels: the widest input that one unit of the last layer sees, and the units' step.

    After upsampling, the width depends on where the unit lies, so each place is tried.
    """
    first = last = np.arange(_upsampling(layers))
    for layer in reversed(layers):
        first, last = layer.sources(first, last)
    return int((last - first).max()) + 1, _downsampling(layers) / _upsampling(layers)


def _downsampling(layers: Sequence[Layer]) -> int:
    return math.prod(layer.stride for layer in layers)


def _upsampling(layers: Sequence[Layer]) -> int:
    return math.prod(layer.size for layer in layers if layer.kind == "up")
