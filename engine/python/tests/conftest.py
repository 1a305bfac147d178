"""These tests run on the installed wheel. scripts/test-python sets that up."""

import os

import pytest

os.environ.setdefault("VKREDUCE_VALIDATE", "1")


@pytest.fixture(params=["cpu", "vulkan"])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def no_validation_message(capfd):
    yield
    assert "vkreduce: validation" not in "".join(capfd.readouterr())
