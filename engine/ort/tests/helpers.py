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

API = Path(__file__).parents[3] / "plugin-api"
EXAMPLES = API / "examples" / "c"

REDUCTION = re.compile(r"Reduce|Arg(Max|Min)|Softmax|Hardmax|Global.*Pool|(?<!Batch)Normalization")

needs_the_command = pytest.mark.skipif(
    "VKREDUCE_COMMAND" not in os.environ, reason="VKREDUCE_COMMAND does not name the command"
)


def command(*arguments, folder=None):
    line = [os.environ["VKREDUCE_COMMAND"], *arguments]
    return subprocess.run(line, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def c_example(name, folder):
    """Builds one, and gives a function that runs it on the plugin and returns what it prints."""
    sources, program = [EXAMPLES / f"{name}.c", EXAMPLES / "gpu.c"], folder / name
    strict = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-I", API / "include"]
    subprocess.run(["cc", *strict, *sources, "-lvulkan", "-ldl", "-lm", "-o", program], check=True)
    plugin = Path(os.environ["VKREDUCE_COMMAND"]).with_name("libvkreduce_plugin.so")

    def run(*arguments):
        # Mesa's layer that picks a device complains where there is no desktop.
        quiet = os.environ | {"NODEVICE_SELECT": "1"}
        done = subprocess.run([program, plugin, *arguments], env=quiet, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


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
