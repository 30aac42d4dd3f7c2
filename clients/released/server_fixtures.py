"""Replaces the released tests' `conftest.py`, so that they use a server that is running already."""

import os
import uuid
from types import SimpleNamespace

import pytest

import recalld

assert recalld.__file__.startswith(os.environ["PYTHONPATH"]), "the wrong client was imported"


@pytest.fixture
def server():
    return SimpleNamespace(address=os.environ["RECALLD_ADDRESS"])


@pytest.fixture
def org():
    return f"org-{uuid.uuid4().hex}"
