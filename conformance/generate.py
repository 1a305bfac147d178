"""Writes the official ONNX cases of vkreduce's operators, as the pinned onnx package generates them."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase

FOLDER = Path(__file__).parent / "generated"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
NORMALIZATIONS = "Layer RMS Instance Group MeanVariance Lp"
OTHERS = "ArgMax ArgMin Softmax LogSoftmax Hardmax GlobalAveragePool GlobalMaxPool GlobalLpPool"
OPERATORS = {
    *(f"Reduce{name}" for name in REDUCTIONS.split()),
    *(f"{name}Normalization" for name in NORMALIZATIONS.split()),
    *OTHERS.split(),
}


# The cases that spell one of those out, for ONNX Runtime.
EXPANDED = tuple(
    f"test_{name}" for name in ("reduce", "softmax", "logsoftmax", "mvn", "layer_", "rms_", "group_n")
)


def write(case: TestCase, folder: Path) -> None:
    assert case.model is not None and case.data_sets is not None
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    for kind, values in zip(("input", "output"), case.data_sets[0], strict=True):
        for index, value in enumerate(values):
            onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(value)), data / f"{kind}_{index}.pb")


def main() -> None:
    stamp = FOLDER / "version"
    if stamp.exists() and stamp.read_text() == onnx.__version__:
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    with warnings.catch_warnings(action="ignore"):
        cases = node.collect_testcases()
    for case in cases:
        operators = {one.op_type for one in case.model.graph.node} if case.model else set()
        if operators and operators <= OPERATORS and "_expanded" not in case.name:
            write(case, FOLDER / case.name)
        elif operators & OPERATORS and case.name.startswith(EXPANDED):
            write(case, FOLDER / "expanded" / case.name)
    stamp.write_text(onnx.__version__)


if __name__ == "__main__":
    main()
