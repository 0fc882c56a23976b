"""A trained classifier's probabilities for a tumour, and where in it they come from."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from kitsview.cohort.case import Case
from kitsview.core.context import Progress, no_progress
from kitsview.imaging.planes import Floats
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume
from kitsview.networks.architectures import restored
from kitsview.networks.checkpoint import Weights
from kitsview.networks.design import ClassifierDesign
from kitsview.networks.devices import as_batch, computing
from kitsview.networks.patches import Patch, cut_patch, typical_planes, views

PLANES = 5
"""A tumour's log odds are the mean over so many."""


class Committee:
    """Networks of one design, whose log odds are averaged."""

    def __init__(self, design: ClassifierDesign, members: Sequence[Weights], device: str) -> None:
        self._design, self._device = design, device
        self._networks = [restored(design, weights, device) for weights in members]

    def chances(
        self, patches: Sequence[Patch], progress: Progress = no_progress
    ) -> NDArray[np.float64]:
        """Patches × classes."""
        odds = []
        with computing(), torch.inference_mode():
            for done, patch in enumerate(patches):
                progress(done / len(patches))
                seen = views(patch, typical_planes(patch.areas, PLANES), self._design)
                batch = as_batch(seen, self._device)
                odds.append(torch.cat([network(batch) for network in self._networks]).mean(dim=0))
            return torch.stack(odds).double().softmax(dim=1).cpu().numpy()

    def saliency(self, patch: Patch, of: int) -> Floats:
        """Each pixel's part in a class's log odds against the other classes' mean, beyond a blank
        patch's. It is a class activation map, so a plane's parts add up to the whole exactly."""
        design, count = self._design, len(self._design.classes)
        contrast = (count * torch.eye(count, device=self._device)[of] - 1) / (count - 1)
        seen = views(patch, np.arange(len(patch.image)), design)
        parts = []
        with computing(), torch.inference_mode():
            for stack in (np.zeros_like(seen[0]), *seen):
                batch = as_batch(stack[None], self._device)
                each = torch.cat([network.activation(batch) for network in self._networks])
                parts.append(torch.tensordot(contrast, each.mean(dim=0), 1))
            coarse = torch.stack(parts[1:]) - parts[0]
            fine = functional.interpolate(coarse[None], size=seen.shape[2:], mode="bilinear")[0]
            return fine.cpu().numpy() / np.float32(design.side**2)


def saliency_map(
    case: Case, design: ClassifierDesign, members: Sequence[Weights], of: int, device: str
) -> ValueMap:
    """For the viewer: log odds for each cm² of a plane, over what the networks were shown."""
    patch, planes = cut_patch(case, design)
    per_cm2 = Committee(design, members, device).saliency(patch, of) * 100 / design.pixel_mm**2
    box = planes.box_of(patch.shown)
    values = planes.restore(per_cm2, box)
    values[planes.restore(patch.shown.astype(np.float32), box) < 0.5] = np.nan
    reach = float(f"{np.abs(per_cm2[patch.shown]).max():.2g}") or 1.0
    name = list(design.classes.values())[of]
    favoured = design.outcome_label if name == "Yes" else name
    return ValueMap(
        f"Log odds of {favoured} per cm²",
        Volume(values, planes.grid.box(*box).affine),
        (-reach, reach),
        diverging=True,
        focus=planes.grid.to_world(planes.centre),
    )
