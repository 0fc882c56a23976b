"""The optional packages, which only CI insists on, and an encoder that needs no download."""

import json
import os

import pytest

from kitsview.core.errors import InputError
from kitsview.networks.installed import require_transformers


def skip_without(requires=require_transformers):
    try:
        requires()
    except InputError as error:
        if os.environ.get("CI") == "true":
            pytest.fail(str(error))
        pytest.skip(str(error), allow_module_level=True)


def tiny_encoder(folder, seed=0):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(seed)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    Dinov2Model(Dinov2Config(**sizes, image_size=28, patch_size=7)).save_pretrained(folder)
    settings = {"crop_size": {"height": 28, "width": 28}}
    settings |= {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.25, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)
