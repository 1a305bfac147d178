"""The provider's tests run on the installed wheel. scripts/test-ort sets that up."""

import os

import pytest

os.environ.setdefault("VKREDUCE_VALIDATE", "1")


def pytest_generate_tests(metafunc):
    """A test runs on both devices, unless it chooses its own."""
    chooses = any("device" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not chooses:
        metafunc.parametrize("device", ["cpu", "vulkan"], indirect=True)


@pytest.fixture
def device(request, capfd):
    yield request.param
    assert "vkreduce: validation" not in "".join(capfd.readouterr())
