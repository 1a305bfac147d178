"""`vkreduce run` on ONNX test cases: all those of a small folder, and a few of a large one."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

pytestmark = pytest.mark.skipif(
    "VKREDUCE_COMMAND" not in os.environ, reason="VKREDUCE_COMMAND does not name the command"
)

GENERATED = Path(__file__).parents[3] / "conformance" / "generated"
FOLDERS = [GENERATED, *map(Path, filter(None, os.environ.get("VKREDUCE_TEST_CASES", "").split(os.pathsep)))]


def some_of(folder):
    cases = [path.parent for path in sorted(folder.glob("*/model.onnx"))]
    return cases if len(cases) <= 10 else cases[:: len(cases) // 3]


def read(path):
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


@pytest.mark.parametrize("device", [["cpu"], ["vulkan", "--validate"]], ids=["cpu", "vulkan"])
@pytest.mark.parametrize(
    "case", [case for folder in FOLDERS for case in some_of(folder)], ids=lambda case: case.name
)
def test_the_files_of_a_case_give_its_outputs(case, device, tmp_path):
    data, stated = case / "test_data_set_0", case / "data.json"
    inputs = [data / f"input_{number}.pb" for number in range(len(list(data.glob("input_*.pb"))))]
    command = [os.environ["VKREDUCE_COMMAND"], "run", case / "model.onnx", *inputs, "--device", *device]
    subprocess.run([*command, "-o", tmp_path, "--format", "pb"], check=True)

    tolerance = json.loads(stated.read_text()) if stated.exists() else {"rtol": 1e-3, "atol": 1e-7}
    expected = sorted(data.glob("output_*.pb"))
    assert [path.name for path in sorted(tmp_path.iterdir())] == [path.name for path in expected]
    for path in expected:
        np.testing.assert_allclose(read(tmp_path / path.name), read(path), **tolerance, strict=True)
