"""The module, and what a session does around its nodes."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import model, options, profiled

CHAIN = model("(float[B,C] x) => (y) { s = Softmax(x) y = ReduceMax<axes=[0]>(s) }", 13).SerializeToString()
ELEMENTWISE = model("(float[B,C] x) => (y) { y = Tanh(x) }").SerializeToString()
ISLANDS = model("(float[B,B,C,C] x) => (y) { t = Det(x) s = Softmax(t) y = Det(s) }").SerializeToString()


def rows(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def softmax(x):
    terms = np.exp(x.astype(np.float64))
    return terms / terms.sum(-1, keepdims=True)


def test_changing_shapes_from_several_threads(device):
    session = vkreduce.session(CHAIN, device, options(alone=True))

    def run(number):
        x = rows(1 + number % 5, 30_000 if number % 7 == 0 else 1 + number % 3)
        np.testing.assert_allclose(session.run(None, {"x": x})[0][0], softmax(x).max(0), rtol=1e-5)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(200)))


def test_tensors_can_be_bound_on_the_device(capfd):
    session, x = vkreduce.session(CHAIN, "vulkan", options(alone=True)), rows(4, 100)
    device = vkreduce._choose("vulkan")
    memory = device.memory_info(ort.OrtDeviceMemoryType.DEFAULT)
    there, result = (
        ort.OrtValue.ortvalue_from_shape_and_type(shape, np.float32, memory_info=memory)
        for shape in ([4, 100], [1, 100])
    )
    back = ort.OrtValue.ortvalue_from_numpy(np.zeros((1, 100), np.float32))
    ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(x)], [there])
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", there)
    binding.bind_ortvalue_output("y", result)
    session.run_with_iobinding(binding)
    ort.copy_tensors([result], [back])
    np.testing.assert_allclose(back.numpy()[0], softmax(x).max(0), rtol=1e-5)
    assert there.device_name() != "cpu" and "vkreduce: validation" not in capfd.readouterr().err


def test_nodes_inside_branches(device):
    branches = [
        f"{name} () => (float[B,C] z) {{ z = {op}(x) }}"
        for name, op in [("yes", "Softmax"), ("no", "Hardmax")]
    ]
    both = f"then_branch = {branches[0]}, else_branch = {branches[1]}"
    text = f"(float[B,C] x, bool c) => (y) {{ y = If<{both}>(c) }}"
    session, x = vkreduce.session(model(text).SerializeToString(), device, options()), rows(3, 4)
    np.testing.assert_allclose(session.run(None, {"x": x, "c": np.array(True)})[0], softmax(x), rtol=1e-5)
    np.testing.assert_equal(session.run(None, {"x": x, "c": np.array(False)})[0], np.eye(4)[x.argmax(1)])


def test_an_island_between_cpu_nodes(device):
    x = rows(3, 3, 2, 2)
    (y,), ours, others = profiled(ISLANDS, device, {"x": x})
    np.testing.assert_allclose(y, np.linalg.det(softmax(np.linalg.det(x))), rtol=1e-4)
    assert (ours, others) == (1, ["Det", "Det"])


def test_what_the_registry_lacks_is_not_claimed(device):
    logarithm = model("(int32[3] x) => (y) { y = ReduceLogSum(x) }").SerializeToString()
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        vkreduce.session(logarithm, device, options(alone=True))


def test_a_fault_at_run_time_is_named(device):
    session = vkreduce.session(
        model("(float[B,C] x, int64[1] a) => (y) { y = ReduceSum(x, a) }").SerializeToString(),
        device,
        options(),
    )
    with pytest.raises(Exception, match=r"ReduceSum.*axis 5 is out of range"):
        session.run(None, {"x": rows(2, 3), "a": np.array([5])})
    assert session.run(None, {"x": rows(2, 3), "a": np.array([1])})[0].shape == (2, 1)


def test_auto_looks_at_the_graph():
    # Only a Vulkan device takes a Tanh that is alone.
    def runs_on_vulkan(other_node):
        graph = f"(float[2,2] x) => (y, z) {{ y = Tanh(x) z = {other_node}(x) }}"
        _, _, others = profiled(model(graph).SerializeToString(), "auto", {"x": rows(2, 2)})
        return "Tanh" not in others

    assert not runs_on_vulkan("Det")
    has_gpu = any(one.ep_metadata.get("kind") == "gpu" for one in ort.get_ep_devices())
    assert runs_on_vulkan("Neg") == has_gpu
    assert vkreduce.session(CHAIN).get_providers()[0] in vkreduce.get_ep_names()


@pytest.mark.parametrize(
    ("content", "runs_whole"),
    [(CHAIN, True), (ISLANDS, False), (CHAIN[:-9], False), (b"", False)],
    ids=["whole", "islands", "cut off", "empty"],
)
def test_auto_judges_a_file_as_it_does_bytes(tmp_path, content, runs_whole):
    (file := tmp_path / "model.onnx").write_bytes(content)
    assert [vkreduce._runs_whole(model) for model in (content, file, str(file))] == [runs_whole] * 3


def test_an_unknown_device_is_named():
    with pytest.raises(ValueError, match=r"'cuda'.*auto, vulkan, cpu, vulkan:0"):
        vkreduce.session(CHAIN, "cuda")


def by_name(own_options):
    vkreduce.register()
    providers = [(vkreduce.get_ep_name(), own_options)]
    return ort.InferenceSession(ELEMENTWISE, options(alone=True), providers=providers, enable_fallback=0)


def test_a_device_can_be_chosen_with_the_providers_name():
    # Only a Vulkan device takes a model that has no reduction.
    x = rows(3, 5)
    np.testing.assert_allclose(by_name({"device": "vulkan"}).run(None, {"x": x})[0], np.tanh(x), rtol=1e-5)
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        by_name({"device": "cpu"})


@pytest.mark.parametrize("policy", ["PREFER_GPU", "MAX_PERFORMANCE", "PREFER_CPU"])
def test_a_selection_policy(policy):
    vkreduce.register()
    takes_a_gpu = policy != "PREFER_CPU"
    if takes_a_gpu and not any(one.ep_metadata.get("kind") == "gpu" for one in ort.get_ep_devices()):
        pytest.skip("there is no GPU")
    settings, x = options(alone=True), rows(3, 5)
    settings.set_provider_selection_policy(getattr(ort.OrtExecutionProviderDevicePolicy, policy))
    source, expected = (ELEMENTWISE, np.tanh(x)) if takes_a_gpu else (CHAIN, softmax(x).max(0, keepdims=True))
    session = ort.InferenceSession(source, settings, enable_fallback=0)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], expected, rtol=1e-5)


def test_a_tensor_that_the_device_has_no_room_for_says_so():
    source = model("(int64[1] n) => (float[N] y) { y = ConstantOfShape(n) }").SerializeToString()
    session = vkreduce.session(source, "vulkan", options(alone=True))
    with pytest.raises(Exception, match="bytes are more than"):
        session.run(None, {"n": np.array([1 << 39])})
    assert session.run(None, {"n": np.array([2])})[0].tolist() == [0, 0]


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option `devise`"):
        by_name({"devise": "vulkan"})
    with pytest.raises(Exception, match="`precision` is low: use full or half"):
        vkreduce.session(ELEMENTWISE, "vulkan", precision="low")
    with pytest.raises(Exception, match="no device `cuda`"):
        by_name({"device": "cuda"})


def test_an_output_of_unknown_shape_can_be_bound_on_the_device():
    session, x = vkreduce.session(ELEMENTWISE, "vulkan", options(alone=True)), rows(4, 100)
    binding = session.io_binding()
    with pytest.raises(ValueError, match="no memory of its own"):
        vkreduce.bind_output(binding, "y", "cpu")
    binding.bind_cpu_input("x", x)
    vkreduce.bind_output(binding, "y")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].device_name() != "cpu"
    np.testing.assert_allclose(binding.copy_outputs_to_cpu()[0], np.tanh(x), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_fork_new_sessions_work_and_old_ones_say_why_not(device):
    def new_session():
        settings = options(alone=True)
        # ONNX Runtime's own threads do not survive a fork either.
        settings.intra_op_num_threads = 1
        return vkreduce.session(CHAIN, device, settings)

    inherited, x = new_session(), rows(8, 100_000)
    names = " ".join(one.ep_metadata.get("name", "") for one in ort.get_ep_devices())
    cannot_start_again = device == "vulkan" and ("NVIDIA" in names or "SwiftShader" in names)

    def check(session):
        np.testing.assert_allclose(session.run(None, {"x": x})[0][0], softmax(x).max(0), rtol=1e-5)

    def in_the_child():
        for _ in range(2):
            with pytest.raises(Exception, match="a fork"):
                check(inherited)
            with pytest.raises(Exception, match="after a fork") if cannot_start_again else nullcontext():
                check(new_session())

    check(inherited)
    child = multiprocessing.get_context("fork").Process(target=in_the_child, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    check(inherited)


def run_with_a_cache(program, folder):
    variables = os.environ | {"VKREDUCE_CACHE_DIR": "cache"}
    subprocess.run([sys.executable, "-c", program], cwd=folder, env=variables, check=True)


@pytest.mark.parametrize("before", ["", "vkreduce.register()", "vkreduce.empty([1], np.float32)"])
def test_a_process_leaves_its_pipelines_and_mends_a_damaged_cache(tmp_path, before):
    (tmp_path / "tanh.onnx").write_bytes(ELEMENTWISE)
    program = f"""
import numpy as np, onnxruntime_ep_vkreduce as vkreduce
{before}
x = np.ones((2, 3), np.float32)
np.testing.assert_allclose(vkreduce.session("tanh.onnx", "vulkan").run(None, {{"x": x}})[0], np.tanh(x), 1e-6)
"""
    run_with_a_cache(program, tmp_path)
    (cache,) = (tmp_path / "cache").iterdir()
    cache.write_bytes(b"damaged")
    run_with_a_cache(program, tmp_path)
    assert cache.read_bytes() != b"damaged"


def test_the_cache_has_one_file_however_late_the_early_start_is(tmp_path):
    (tmp_path / "tanh.onnx").write_bytes(ELEMENTWISE)
    # A thread then runs only when it is joined.
    late = "threading.Thread.start = lambda _: None; threading.Thread.join = threading.Thread.run"
    for before in ("", late):
        program = f"""
import threading, numpy as np, onnxruntime_ep_vkreduce as vkreduce
{before}
vkreduce.session("tanh.onnx", "vulkan").run(None, {{"x": np.ones((2, 3), np.float32)}})
"""
        run_with_a_cache(program, tmp_path)
    assert [file.name for file in (tmp_path / "cache").iterdir()] == ["pipelines-vulkan.bin"]
