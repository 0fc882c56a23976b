"""Random, plausible changes to a training image, with its labels moved alike."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Pair = tuple[NDArray[np.float32], NDArray[np.uint8]]
"""An image in HU and its labels."""


@dataclass(frozen=True)
class Change:
    """One draw, applied in this order about the centre. The defaults change nothing."""

    flipped: bool = False
    """Left for right, which is along the columns."""
    scale: float = 1.0
    rotation_degrees: float = 0.0
    """Anticlockwise, with the first row at the top."""
    down_mm: float = 0.0
    across_mm: float = 0.0
    gain: float = 1.0
    """Multiplies HU, so water stays at 0."""
    offset_hu: float = 0.0
    noise_hu: float = 0.0

    def apply(
        self,
        stack: NDArray[Any],
        labels: NDArray[Any],
        pixel_mm: ArrayLike,
        rng: np.random.Generator,
        centre: ArrayLike | None = None,
        size: int | tuple[int, int] | None = None,
    ) -> Pair:
        """Change rows × columns, or channels × rows × columns, in one resampling.

        `centre` (row, column) and `size` cut a patch; by default the whole image is kept.
        Past the edge, both image and labels repeat their outermost pixel.
        """
        from kitsview.imaging.warping import warp

        if stack.shape[-2:] != labels.shape or not labels.size:
            raise ValueError(f"Labels of {labels.shape} do not cover an image of {stack.shape}.")
        shape = (size, size) if isinstance(size, int) else size or labels.shape
        middle = (np.array(labels.shape) - 1) / 2 if centre is None else np.asarray(centre, float)
        spacing = np.full(2, pixel_mm, float)
        angle = math.radians(self.rotation_degrees)
        cos, sin = math.cos(angle) / self.scale, math.sin(angle) / self.scale
        mirror = -1 if self.flipped else 1
        back = np.array([[cos, sin], [-mirror * sin, mirror * cos]]) / spacing[:, None]
        first_mm = (1 - np.array(shape)) / 2 * spacing - (self.down_mm, self.across_mm)

        channels = np.ascontiguousarray(stack, np.float32).reshape(-1, *labels.shape)
        image = np.empty((len(channels), *shape), np.float32)
        moved = np.empty(shape, np.uint8)
        labels = np.ascontiguousarray(labels, np.uint8)
        warp(channels, labels, back * spacing, middle + back @ first_mm, image, moved)
        image *= self.gain
        image += self.offset_hu
        if self.noise_hu:
            image += self.noise_hu * rng.standard_normal(image.shape, np.float32)
        return image.reshape(*stack.shape[:-2], *shape), moved


@dataclass(frozen=True)
class Augmentation:
    """The most that each change may be, either way. The defaults are those of training."""

    flip: bool = True
    """Mirror half of the draws."""
    rotation_degrees: float = 15.0
    scale: float = 0.15
    """Sizes run from 1 / (1 + scale) to 1 + scale, and so does the gain."""
    shift_mm: float = 5.0
    gain: float = 0.1
    offset_hu: float = 10.0
    noise_hu: float = 10.0

    def draw(self, rng: np.random.Generator) -> Change:
        flip, size, turn, down, across, gain, offset, noise = rng.uniform(-1, 1, 8).tolist()
        return Change(
            self.flip and flip > 0,
            (1 + self.scale) ** size,
            self.rotation_degrees * turn,
            self.shift_mm * down,
            self.shift_mm * across,
            (1 + self.gain) ** gain,
            self.offset_hu * offset,
            self.noise_hu * abs(noise),
        )

    def batch(
        self, stacks: NDArray[Any], labels: NDArray[Any], pixel_mm: float, rng: np.random.Generator
    ) -> Pair:
        """A draw of its own for each image along the first axis."""
        pairs = [
            self.draw(rng).apply(stack, own, pixel_mm, rng)
            for stack, own in zip(stacks, labels, strict=True)
        ]
        return np.stack([image for image, _ in pairs]), np.stack([own for _, own in pairs])
