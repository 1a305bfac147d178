"""vkreduce as an execution provider of ONNX Runtime."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from ._mapped import mapped_session

__all__ = ["bind_output", "empty", "get_ep_name", "get_ep_names", "get_library_path", "register", "session"]

_LIBRARIES = {"win32": "vkreduce_ort.dll", "darwin": "libvkreduce_ort.dylib"}
_REGISTERING = threading.Lock()


def get_library_path() -> str:
    """The library to pass to `onnxruntime.register_execution_provider_library`."""
    return str(Path(__file__).with_name(_LIBRARIES.get(sys.platform, "libvkreduce_ort.so")))


def get_ep_name() -> str:
    """The provider's name."""
    return "VkReduceExecutionProvider"


def get_ep_names() -> list[str]:
    """The names of the library's providers."""
    return [get_ep_name()]


def session(
    model: str | bytes | os.PathLike[str],
    device: str = "auto",
    sess_options: ort.SessionOptions | None = None,
    precision: str = "full",
) -> ort.InferenceSession:
    """A session of a model, given as a path or as its bytes. Other nodes than ours run on the CPU provider.

    `device` is "cpu", "vulkan", "vulkan:N" or "auto". "auto" takes a GPU if every node of the model is ours,
    and otherwise the CPU back end, which copies nothing. The provider is added to `sess_options`, so those
    serve one session. A failure of the provider is raised: the run is not repeated on the CPU provider.
    `precision="half"` lets float32 products round their factors to float16, where that is faster.
    """
    if device == "auto" and not _runs_whole(model):
        device = "cpu"
    with _starting(device):
        chosen = _choose(device)

        def make_options() -> ort.SessionOptions:
            options = sess_options or ort.SessionOptions()
            options.add_provider_for_devices([chosen], {"precision": precision})
            return options

        # Mapping needs settings that must not stay in the caller's options, and those cannot be copied.
        may_map = sess_options is None and chosen.ep_metadata["device"].startswith("vulkan")
        mapped = None
        if may_map and not isinstance(model, bytes):
            # "auto" has looked already. A named device looks only now, while its driver starts.
            runs_whole = device == "auto" or _runs_whole(model)
            mapped = mapped_session(os.fspath(model), make_options, get_ep_name()) if runs_whole else None
        return mapped or ort.InferenceSession(model, make_options(), enable_fallback=0)


def register() -> None:
    """Registers the library, unless it has been. A session can then take `providers=[(name, options)]`."""
    with _REGISTERING:
        if not _offered():
            ort.register_execution_provider_library(get_ep_name(), get_library_path())


def bind_output(binding: ort.IOBinding, name: str, device: str = "vulkan") -> None:
    """Has each run leave an output on the session's Vulkan device, whatever its shape turns out to be."""
    memory = _memory_of(device)
    there = ort.OrtDevice.make("gpu", memory.device_id, memory.device_vendor_id)
    # The public method keeps the binding's own records, but cannot name a vendor.
    binding.bind_output(name)
    binding._iobinding.bind_output(name, there._get_c_device())


def empty(shape: Sequence[int], dtype: Any, device: str = "vulkan") -> ort.OrtValue:
    """A tensor on a Vulkan device, to bind as an input or an output. At first it may hold anything."""
    return ort.OrtValue.ortvalue_from_shape_and_type(list(shape), dtype, memory_info=_memory_of(device))


@contextmanager
def _starting(device: str) -> Iterator[None]:
    """Has the driver start a Vulkan device meanwhile, unless one has been started."""
    may_be_vulkan = device == "auto" or str(device).startswith("vulkan")
    if not may_be_vulkan:
        yield
        return
    library = ctypes.CDLL(get_library_path())
    library.vkreduce_ort_want(device.encode())
    thread = threading.Thread(target=library.vkreduce_ort_start_wanted)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _memory_of(device: str) -> Any:
    memory = _choose(device).memory_info(ort.OrtDeviceMemoryType.DEFAULT)
    if memory is None or memory.device_vendor_id == 0:
        raise ValueError(f"{device!r} has no memory of its own: name the session's Vulkan device")
    return memory


def _offered() -> dict[str, Any]:
    return {one.ep_metadata["device"]: one for one in ort.get_ep_devices() if one.ep_name == get_ep_name()}


def _runs_whole(model: str | bytes | os.PathLike[str]) -> bool:
    # A file is mapped, so that its weights are never read. If it cannot be, ONNX Runtime says what is wrong.
    if not isinstance(model, bytes) and not (os.path.isfile(model) and os.path.getsize(model) > 0):
        return False
    data = np.frombuffer(model, np.uint8) if isinstance(model, bytes) else np.memmap(model, np.uint8, "r")
    function = ctypes.CDLL(get_library_path()).vkreduce_ort_runs_whole
    function.restype = ctypes.c_bool
    return bool(function(ctypes.c_void_p(data.ctypes.data), ctypes.c_size_t(len(data))))


def _choose(device: str) -> Any:
    register()
    devices = _offered()
    vulkan = [one for name, one in devices.items() if name.startswith("vulkan")]
    gpus = [one for one in vulkan if one.ep_metadata["kind"] == "gpu"]
    if device == "auto":
        return gpus[0] if gpus else devices["cpu"]
    if device == "vulkan" and vulkan:
        return (gpus or vulkan)[0]
    if device not in devices:
        choices = dict.fromkeys(["auto", *(["vulkan"] if vulkan else []), *devices])
        hint = "" if vulkan or not device.startswith("vulkan") else "; no Vulkan driver offers a device"
        raise ValueError(f"there is no device {device!r}: use {', '.join(choices)}{hint}")
    return devices[device]
