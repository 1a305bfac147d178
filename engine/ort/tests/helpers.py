import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest

REDUCTION = re.compile(r"Reduce|Arg(Max|Min)|Softmax|Hardmax|Global.*Pool|(?<!Batch)Normalization")

needs_the_command = pytest.mark.skipif(
    "VKREDUCE_COMMAND" not in os.environ, reason="VKREDUCE_COMMAND does not name the command"
)


def command(*arguments, folder=None):
    line = [os.environ["VKREDUCE_COMMAND"], *arguments]
    return subprocess.run(line, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def model(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> graph {text}')


def options(alone=False):
    result = ort.SessionOptions()
    result.log_severity_level = 3
    if alone:
        result.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return result


def profiled(source, device, feeds, takes_every_reduction=True):
    """The outputs of one run, how many operators ran on our provider, and the types of the others."""
    with tempfile.TemporaryDirectory() as folder:
        settings = options()
        settings.enable_profiling, settings.profile_file_prefix = True, f"{folder}/profile"
        session = vkreduce.session(source, device, settings)
        outputs = session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    nodes = [node for node in nodes if not node["op_name"].startswith("Memcpy")]
    others = [node["op_name"] for node in nodes if node["provider"] != vkreduce.get_ep_name()]
    assert not (takes_every_reduction and [name for name in others if REDUCTION.search(name)])
    return outputs, len(nodes) - len(others), others
