from tests.networks.extra import skip_without

skip_without()

import numpy as np
import pytest
import torch

from kitsview.core.context import no_progress
from kitsview.core.errors import InputError
from kitsview.networks import design as designs
from kitsview.networks.architectures import build, restored
from kitsview.networks.devices import as_batch, choose_device
from kitsview.networks.training import Schedule, loss_of, soft_dice_loss, train

USUAL = {"width": 16, "depth": 3, "slices": 1, "pixel_mm": 1, "window": (-150, 300)}


def segmenter(**changes):
    return designs.SegmenterDesign(**USUAL | changes, labels={1: {"name": "a", "color": None}})


def classifier(**changes):
    outcome = {"outcome": "y", "outcome_label": "Y", "outcome_kind": "boolean"}
    classes = {"False": "No", "True": "Yes"}
    return designs.ClassifierDesign(
        **USUAL | changes, **outcome, classes=classes, side=128, margin_mm=0
    )


@pytest.mark.parametrize(("design", "count"), [(classifier(), 23_361), (segmenter(), 116_753)])
def test_without_normalisation_they_have_the_parameters_that_keras_counts(design, count):
    layers = [m for m in build(design, "cpu").modules() if not isinstance(m, torch.nn.BatchNorm2d)]
    assert sum(own.numel() for m in layers for own in m.parameters(recurse=False)) == count


@pytest.mark.parametrize("shape", [(1, 1), (13, 50), (32, 32)])
def test_a_u_net_takes_planes_of_any_size(shape):
    network = build(segmenter(width=2, depth=4, slices=3), "cpu").eval()
    assert network(torch.zeros(2, 3, *shape)).shape == (2, 2, *shape)


def test_the_losses_follow_their_formulas():
    chances, truth = torch.tensor([0.9, 0.5, 0.2, 0.0]), torch.tensor([1.0, 1, 0, 0])
    found = soft_dice_loss(chances.reshape(2, 1, 1, 2), truth.reshape(2, 1, 1, 2))
    assert found.item() == pytest.approx(1 - (2 * 1.4 + 1) / (1.6 + 2 + 1))
    odds, classes = torch.randn(5, 3, 4, 4), torch.randint(3, (5, 4, 4))
    entropy = torch.nn.functional.cross_entropy
    flat = odds[:, :, 0, 0], classes[:, 0, 0]
    assert loss_of(*flat).item() == pytest.approx(entropy(*flat).item(), rel=1e-5)
    labels = torch.stack([classes == 1, classes == 2], dim=1).float()
    expected = entropy(odds, classes) + soft_dice_loss(odds.softmax(1)[:, 1:], labels)
    assert loss_of(odds, classes).item() == pytest.approx(expected.item(), rel=1e-5)


def test_training_stops_early_and_keeps_the_weights_of_its_best_epoch():
    def draw(count, random):
        classes = np.arange(count) % 2
        noise = random.normal(size=(count, 1, 8, 8))
        return (noise + classes[:, None, None, None]).astype(np.float32), classes

    planes, classes = draw(16, np.random.default_rng(0))
    design, opposite = classifier(width=2), (planes, 1 - classes)
    *_, last = train(design, draw, opposite, Schedule(30, 3, 2, 0.05, 0), "cpu", no_progress)
    assert last.epochs == last.best_epoch + 2 < 30
    odds = restored(design, last.weights, "cpu")(as_batch(planes, "cpu"))
    kept = loss_of(odds, torch.from_numpy(1 - classes)).item()
    assert kept == pytest.approx(min(last.validation_loss), rel=1e-4)


def test_a_classifier_starts_from_the_shares_of_the_classes():
    blank = np.zeros((2, 1, 8, 8), np.float32), np.arange(2)
    still = Schedule(1, 1, 1, 1e-9, 0)
    (own,) = train(classifier(), lambda *_: blank, blank, still, "cpu", no_progress, [0.2, 0.8])
    assert own.weights["head.bias"] == pytest.approx(np.log(4))


def test_a_gpu_is_taken_only_if_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [choose_device(own) for own in (None, "gpu", "cpu")] == ["cuda", "cuda", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device(None) == "cpu"
    with pytest.raises(InputError, match="finds no CUDA GPU"):
        choose_device("gpu")
