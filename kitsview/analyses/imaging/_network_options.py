"""The parameters that `cnn`, `unet` and `embed` share. Each analysis gives its own defaults."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from kitsview.analyses.contract import Advanced, BaseParams, ColumnChoice, Destination
from kitsview.networks import design

Width = Annotated[
    design.Width,
    Advanced(),
    Field(title="Width", description="Filters at the first level. Each level doubles them."),
]
Depth = Annotated[
    design.Depth, Advanced(), Field(title="Depth", description="Levels, each half as fine.")
]
Slices = Annotated[
    design.Slices,
    Field(title="Slices", description="1 is 2D. 3, 5 or more, 3 mm apart, is 2.5D."),
]
Pixel = Annotated[
    design.Pixel,
    Advanced(),
    Field(title="Pixel size (mm)", description="Every scan is resampled to this."),
]
Side = Annotated[
    design.Side,
    Advanced(),
    Field(title="Patch size (pixels)", description="The side of the squares that it learns from."),
]
Window = Annotated[
    design.Window,
    Advanced(),
    Field(title="Window (HU)", description="The lowest and highest value that are told apart."),
]
Steps = Annotated[
    int,
    Advanced(),
    Field(ge=1, le=100_000, title="Steps", description="Batches of 16 patches in an epoch."),
]
LearningRate = Annotated[
    float,
    Advanced(),
    Field(gt=0, le=1, title="Learning rate", description="Its peak, from which it falls to 0."),
]
Device = Annotated[
    Literal["cpu", "gpu"] | None,
    Advanced(),
    Field(title="Device", description="By default a GPU, when PyTorch finds one."),
]


class NetworkParams(BaseParams):
    checkpoint: Path | None = Field(
        default=None,
        title="Apply checkpoint",
        description="A saved network to use as it is. Nothing is then trained.",
    )
    save_checkpoint: Annotated[Path | None, Destination("Checkpoint", ".safetensors")] = Field(
        default=None,
        title="Save checkpoint",
        description="A file that holds the best epoch so far, even after Cancel.",
    )
    partition: Annotated[str | None, ColumnChoice(("category",))] = Field(
        default=None,
        title="Score on test set",
        description="Score once on the cases where this column is “test”, which is logged. "
        "Otherwise locked test cases stay unread, and some of the rest are held out.",
    )
    epochs: int = Field(
        default=20, ge=1, le=10_000, title="Epochs", description="The most that it trains for."
    )
    patience: Annotated[int, Advanced()] = Field(
        default=8,
        ge=1,
        title="Patience",
        description="Stop after so many epochs without a lower validation loss.",
    )
    augmentation: Annotated[Literal["standard", "without-flips", "off"], Advanced()] = Field(
        default="standard",
        title="Augmentation",
        description="The changes that training patches get, as its preview shows them.",
    )
    patient: Annotated[str | None, ColumnChoice(("number", "category", "text")), Advanced()] = (
        Field(
            default=None,
            title="Patient",
            description="The column that says whose each case is, if its name does not show that.",
        )
    )
    device: Device = None
    seed: Annotated[int, Advanced()] = Field(
        default=0, ge=0, lt=2**32, title="Seed", description="Sets the split and all else random."
    )

    @field_validator("checkpoint", "save_checkpoint", "save_masks", check_fields=False)
    @classmethod
    def _from_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()
