"""What some tests need beyond the package. Users may lack it; CI may not."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def need(found, what):
    """Skip the test, or under CI fail it, unless `found`."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def need_shared(name):
    path = ROOT.parent / "shared" / name
    need(path.exists(), f"../shared/{name}")
    return path


def need_program(*names):
    return need(next(filter(None, map(shutil.which, names)), None), f"{names[0]} on PATH")


def need_module(name):
    need(importlib.util.find_spec(name), f"the {name} package")
