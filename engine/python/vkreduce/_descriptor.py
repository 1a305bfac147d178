"""An operation as the native module takes it. The fields are those of vkreduce.h."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Span:
    """A range of the host's memory."""

    address: int
    bytes: int
    # Never read: it keeps the memory alive for as long as the span is.
    owner: object


@dataclass(frozen=True)
class View:
    dtype: str
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None
    offset: int = 0


@dataclass(frozen=True)
class Descriptor:
    operator: str
    axes: tuple[int, ...] = ()
    views: dict[str, View] = field(default_factory=dict)
    keep_dims: bool = False
    partial: bool = False
    smallest: bool = False
    exclusive: bool = False
    reverse: bool = False
    groups: int = 0
    epsilon: float = 0.0
    scale: float | None = None
    p: float = 2.0
    k: int = 0
    bins: int = 0
    low: float = 0.0
    high: float = 0.0
