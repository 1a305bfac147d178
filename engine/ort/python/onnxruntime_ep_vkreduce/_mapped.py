"""Makes a session whose weights go straight from the model's file to the device."""

import os
from collections.abc import Callable
from pathlib import Path

import onnxruntime as ort

from ._references import with_references


def mapped_session(
    path: str, make_options: Callable[[], ort.SessionOptions], provider: str
) -> ort.InferenceSession | None:
    """A session that no longer needs its file, or None. It may build one only to find that it still would.

    `make_options` gives new options each time, with `provider` added.
    """
    # ONNX Runtime then ignores the options that it is given.
    if os.environ.get("ORT_LOAD_CONFIG_FROM_MODEL") == "1":
        return None
    # It refuses external data behind a link that leaves the folder.
    file = Path(path).resolve()
    version, rewritten = version_of(file), with_references(file)
    if rewritten is None:
        return None
    options, folder = make_options(), os.fsencode(file.parent)
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = ort.InferenceSession(rewritten, options, enable_fallback=0)

    # We have copied our weights. Another provider would go on reading the file, which may be overwritten.
    is_all_ours = all(part.ep_name == provider for part in session.get_provider_graph_assignment_info())
    if not is_all_ours or version_of(file) != version:
        return None
    # `set_providers` makes the session anew from these, and `get_session_options` hands them on.
    session._model_path, session._model_bytes = path, None
    session._sess_options = session._sess_options_initial = make_options()
    return session


def version_of(file: Path) -> tuple[int, ...]:
    """It changes when the file is written or replaced, after which a reference into it is wrong."""
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
