import sys

import pytest

from kitsview.cli.main import main


@pytest.mark.parametrize("name", ["cnn", "unet", "embed"])
def test_without_pytorch_the_command_says_how_to_add_it(name, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["run", name, "demo"])
    assert "-m pip install torch" in " ".join(capsys.readouterr().err.split())
