"""Holds docs/onnx.md to the code: each operator is run in every type that ONNX allows it.

With VKREDUCE_BLESS=1, the columns that follow from that are written anew.
"""

import os
import re
from collections import defaultdict
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import vkreduce
from onnx import helper, numpy_helper

ROOT = Path(__file__).parents[2]
PAGE, CASES = ROOT / "docs/onnx.md", ROOT / "conformance/generated"
FLOATS = ["float16", "bfloat16", "float32", "float64"]
SIGNED, UNSIGNED = ([f"{sign}int{bits}" for bits in (8, 16, 32, 64)] for sign in ("", "u"))
KINDS = {
    "all": [*FLOATS, *SIGNED, *UNSIGNED, "bool"],
    "floats": FLOATS,
    "integers": SIGNED + UNSIGNED,
    "signed integers": SIGNED,
    "unsigned integers": UNSIGNED,
}
ONNX_NAMES = {"float32": "float", "float64": "double"}


def in_words(types):
    left, words = list(types), []
    for word, members in KINDS.items():
        if set(members) <= set(left):
            left, words = [name for name in left if name not in members], [*words, word]
    return ", ".join(words + left)


def cases_by_operator():
    """Those of one node."""
    found = defaultdict(list)
    for path in sorted(CASES.glob("*/model.onnx")):
        nodes = onnx.load(path).graph.node
        if len(nodes) == 1:
            found[nodes[0].op_type].append(path.parent)
    return found


def runs(case, name):
    """Whether a case runs with its first input of this type. `None` where its opset does not allow that."""
    model = onnx.load(case / "model.onnx")
    (node,), ports = model.graph.node, model.graph.input
    schema = onnx.defs.get_schema(node.op_type, model.opset_import[0].version)
    first = schema.inputs[0]
    if f"tensor({ONNX_NAMES.get(name, name)})" not in first.types:
        return None
    formal = {own: schema.inputs[min(place, len(schema.inputs) - 1)] for place, own in enumerate(node.input)}
    dtype, inputs = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name), {}
    for number, port in enumerate(ports):
        array = numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/input_{number}.pb"))
        if port.name == node.input[0] or (
            port.name in formal and formal[port.name].type_str == first.type_str
        ):
            with np.errstate(all="ignore"):
                array = array.astype(dtype)
            port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
        inputs[port.name] = array
    for port in model.graph.output:
        port.ClearField("type")
    try:
        vkreduce.Model(model.SerializeToString(), "cpu").run(inputs)
    except (ValueError, NotImplementedError):
        return False
    return True


def types_of(cases):
    """Those that run, and those that ONNX allows and that do not. A case may not make sense in every type."""
    outcomes = {}
    for name in KINDS["all"]:
        tried = [outcome for case in cases[:6] if (outcome := runs(case, name)) is not None]
        if tried:
            outcomes[name] = any(tried)
    taken, refused = (
        [name for name, outcome in outcomes.items() if outcome is wanted] for wanted in (True, False)
    )
    return in_words(taken) + (f"; not {in_words(refused)}" if refused else "")


def test_the_table():
    text, by_operator = PAGE.read_text(), cases_by_operator()

    def row(found):
        name, stated_types, _, limits = (cell.strip() for cell in found[0].split("|")[1:-1])
        cases = by_operator.get(name, [])
        has_inputs = cases and onnx.defs.get_schema(name).inputs
        return f"| {name} | {types_of(cases) if has_inputs else stated_types} | {len(cases)} | {limits} |"

    fresh = re.sub(r"^\| (?!Operator )[A-Za-z][\w.]* \|.*$", row, text, flags=re.MULTILINE)
    counts = [len(list(folder.glob("*/model.onnx"))) for folder in (CASES, CASES / "expanded")]
    fresh = re.sub(
        r"\d+ official cases pass, and \d+", "{} official cases pass, and {}".format(*counts), fresh
    )
    if os.environ.get("VKREDUCE_BLESS"):
        PAGE.write_text(fresh)
    assert fresh == PAGE.read_text()
