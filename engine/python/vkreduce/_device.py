"""The devices, and the one context that this process has on each."""

import atexit
import os
import threading
from dataclasses import dataclass
from functools import cache
from typing import Literal

from . import _native


@dataclass(frozen=True)
class Device:
    """A device that `device=` can name."""

    selector: str
    """What names it, such as "vulkan:0"."""
    name: str
    kind: Literal["gpu", "software", "cpu"]
    """A software device is a Vulkan driver that runs on the CPU."""
    memory: int
    """Bytes of its own; 0 for the CPU."""


class _Contexts:
    def __init__(self) -> None:
        self.forget()
        if hasattr(os, "register_at_fork"):
            # A context works only in the process that made it.
            os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._by_name: dict[str, _native.Context] = {}
        self._creating = threading.Lock()

    def get(self, device: str) -> _native.Context:
        if not isinstance(device, str):
            raise TypeError(f'a device is named by a string such as "vulkan:0", and not by {device!r}')
        if device not in self._by_name:
            with self._creating:
                if device not in self._by_name:
                    new = _native.Context(device, os.environ.get("VKREDUCE_VALIDATE", "") not in ("", "0"))
                    # Each name of a device gets the same context, so that its arrays can be used together.
                    self._by_name[device] = self._by_name.setdefault(new.selector, new)
                    if self._by_name[device] is new:
                        atexit.register(new.save_cache, device)
        return self._by_name[device]


context_of = _Contexts().get


# NVIDIA's driver fails once a process has loaded and unloaded it some thirty times, as each listing would.
@cache
def devices() -> tuple[Device, ...]:
    """Those of Vulkan, if there are any, and then the CPU."""
    return tuple(Device(**described) for described in _native.devices())
