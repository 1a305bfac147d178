"""The provider's tests run on the installed wheel. scripts/test-ort sets that up."""

import os

import pytest

os.environ.setdefault("VKREDUCE_VALIDATE", "1")


@pytest.fixture(params=["cpu", "vulkan"])
def device(request, capfd):
    yield request.param
    assert "vkreduce: validation" not in "".join(capfd.readouterr())
