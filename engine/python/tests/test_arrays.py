"""Where arrays come from and where they stay; threads, forks and types."""

import ctypes
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import ml_dtypes
import numpy as np
import pytest
import vkreduce

X = np.arange(6 * 8 * 10, dtype=np.float32).reshape(6, 8, 10)


def packed_field():
    records = np.zeros(X.shape, [("flag", np.uint8), ("value", np.float32)])
    records["value"] = X
    return records["value"]


VIEWS = {
    "fortran": np.asfortranarray,
    "transposed": lambda x: x.transpose(1, 2, 0),
    "stepped": lambda x: x[1::2, :, 2:9:3],
    "reversed": lambda x: x[::-1, :, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 3, -1),
    "unaligned": lambda x: np.frombuffer(b"-" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
}
COPIED = {"swapped": lambda x: x.astype(">f4"), "field": lambda _: packed_field(), "list": np.ndarray.tolist}


@pytest.mark.parametrize("view", [*VIEWS, *COPIED])
def test_any_layout(view, device):
    x = (VIEWS | COPIED)[view](X)
    for axis in range(3):
        np.testing.assert_array_equal(vkreduce.sum(x, axis, device=device), np.sum(x, axis))
        np.testing.assert_array_equal(vkreduce.cumsum(x, axis, device=device), np.cumsum(x, axis))
    np.testing.assert_array_equal(vkreduce.argmin(x, device=device), np.argmin(x))
    np.testing.assert_array_equal(vkreduce.to_device(x, device).numpy(), x)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("library", [np.asarray, array_api_strict.asarray])
def test_the_cpu_copies_nothing(view, library):
    x = library(VIEWS[view](np.ones((8, 1000, 1000), np.float32)))
    tracemalloc.start()
    total = vkreduce.sum(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == x.size and peak < 100_000


class Foreign:
    """Exports NumPy's capsules as the first version of DLPack did, with another type or device."""

    def __init__(self, array, type_code=None, device_type=1):
        self.array, self.type_code, self.device_type = array, type_code, device_type

    def __dlpack__(self, stream=None):
        capsule, pointer_of = self.array.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
        pointer_of.restype, pointer_of.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        if self.type_code is not None:
            # In a DLTensor, the code follows a pointer, a device and a rank.
            ctypes.c_uint8.from_address(pointer_of(capsule, b"dltensor") + 20).value = self.type_code
        return capsule

    def __dlpack_device__(self):
        return self.device_type, 0


def test_dlpack(device):
    np.testing.assert_array_equal(vkreduce.max(Foreign(X.T), 0, device=device), X.T.max(0))
    with pytest.raises(ValueError, match="move it to the CPU"):
        vkreduce.sum(Foreign(X, device_type=2), device=device)


def test_bfloat16(device):
    x = np.array([[1.5, -2, 1e30], [3, 4, 5]], ml_dtypes.bfloat16)
    greatest = vkreduce.max(x, 1, device=device)
    assert greatest.dtype == x.dtype and (greatest == x.max(1)).all()
    foreign = Foreign(x.view(np.uint16), type_code=4)
    np.testing.assert_array_equal(
        vkreduce.max(foreign, 1, device=device), greatest.astype(np.float32), strict=True
    )
    assert vkreduce.min(foreign, device=device) == -2
    assert vkreduce.topk(foreign, 1, largest=False, device=device)[0].tolist() == [[-2], [3]]
    assert vkreduce.var(foreign, 1, device=device)[1] == pytest.approx(2 / 3)
    np.testing.assert_array_equal(
        vkreduce.to_device(foreign, device).numpy(), x.astype(np.float32), strict=True
    )


def test_arrays_stay_on_their_device(device):
    there = vkreduce.to_device(X, device)
    assert there.device in [one.selector for one in vkreduce.devices()] and there.device.startswith(device)
    assert (there.shape, there.dtype, there.ndim, there.size) == (X.shape, X.dtype, 3, X.size)
    assert vkreduce.to_device(there, there.device) is there
    values, indices = vkreduce.topk(vkreduce.sum(there, 0, where=np.arange(10) < 4).reshape(-1), 2)
    spread = vkreduce.var(there, 2)
    assert all(isinstance(one, vkreduce.DeviceArray) for one in (values, indices, spread))
    assert np.asarray(indices).tolist() == [73, 72] and values.numpy()[0] == X[:, 7, 3].sum()
    np.testing.assert_allclose(spread, X.var(2), rtol=1e-6)
    assert vkreduce.any(vkreduce.to_device([False, True], device))
    assert not vkreduce.all(vkreduce.to_device([False, True], device))
    with pytest.raises(TypeError, match="needs float64.*int64"):
        vkreduce.softmax(vkreduce.to_device([1, 2], device))
    assert float(vkreduce.sum(there)) == X.sum() and int(vkreduce.argmax(there)) == X.size - 1
    with pytest.raises(TypeError, match="cannot be compared"):
        assert vkreduce.sum(there) != 15
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(there)
    with pytest.raises(ValueError, match="cannot reshape"):
        there.reshape(7, -1)


def test_two_devices_do_not_mix():
    there, here = vkreduce.to_device(X, "vulkan"), vkreduce.to_device(X[0, 0], "cpu")
    with pytest.raises(ValueError, match="the scale is on cpu, but the work runs on vulkan"):
        vkreduce.layer_norm(there, here)
    with pytest.raises(ValueError, match="the input is on vulkan.*runs on cpu"):
        vkreduce.sum(there, device="cpu")
    assert vkreduce.sum(vkreduce.to_device(there, "cpu")).numpy() == X.sum()


def test_the_gil_is_released(device):
    x = vkreduce.to_device(np.ones((2000, 2000), np.float32), device)
    state, interval = (
        {"is_calling": False, "has_run_meanwhile": False, "is_over": False},
        sys.getswitchinterval(),
    )

    def watch():
        while not state["is_over"]:
            state["has_run_meanwhile"] |= state["is_calling"]
            time.sleep(0)

    # With no timed switch, the watcher runs only when the GIL is given up.
    sys.setswitchinterval(1000)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(20):
            state["is_calling"] = True
            vkreduce.softmax(x)
            state["is_calling"] = False
    finally:
        state["is_over"] = True
        sys.setswitchinterval(interval)
        watcher.join()
    assert state["has_run_meanwhile"]


def test_threads(device):
    def work(number):
        return vkreduce.sum(np.full((300, 1000), number, np.float32), 1, device=device)

    with ThreadPoolExecutor(8) as pool:
        assert all((sums == 1000 * number).all() for number, sums in enumerate(pool.map(work, range(64))))


def after_a_fork(inherited):
    assert vkreduce.sum(np.ones(1_000_000, np.float32)) == 1_000_000
    with pytest.raises(ValueError, match="before a fork"):
        vkreduce.sum(inherited)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork():
    inherited = vkreduce.to_device(np.ones(1_000_000, np.float32), "cpu")
    vkreduce.sum(inherited)
    child = multiprocessing.get_context("fork").Process(target=after_a_fork, args=[inherited], daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_type_checker_sees_the_types(tmp_path):
    (tmp_path / "user.py").write_text(
        "import numpy, vkreduce\n"
        "there: vkreduce.DeviceArray = vkreduce.sum(vkreduce.to_device([1.0]), axis=0)\n"
        "here: numpy.ndarray = vkreduce.Model('m').run({'x': vkreduce.softmax([1.0])})['y']\n"
        "vkreduce.sum(here, axes=0)\n"
        "wrong: vkreduce.DeviceArray = vkreduce.topk(here, 1)[0]\n"
    )
    report = subprocess.run(
        [sys.executable, "-m", "mypy", "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert {line.split(":")[1] for line in report.stdout.splitlines() if ": error" in line} == {"4", "5"}


def test_a_process_leaves_its_pipelines(tmp_path, monkeypatch):
    monkeypatch.setenv("VKREDUCE_CACHE_DIR", str(tmp_path))
    program = "import vkreduce; assert vkreduce.sum([1.0, 2.0], device='vulkan') == 3"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert [file.name for file in tmp_path.iterdir()] == ["pipelines-vulkan.bin"]
