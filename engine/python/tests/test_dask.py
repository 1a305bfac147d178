"""Dask arrays, in one process and on a cluster that loses a worker."""

import os
import signal
import time

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import vkreduce
import vkreduce.dask

X = np.random.default_rng(3).normal(1, 0.1, (23, 10, 17)).astype(np.float32)
NUMPYS = ["sum", "mean", "prod", "max", "min", "var", "std", "any", "all", "argmax", "argmin"]


@pytest.mark.parametrize("name", NUMPYS)
def test_as_numpy(name, device):
    # Uneven and empty chunks, and more of them than one task merges. Rounding makes ties.
    x = X.round(1) if "arg" in name else X > 1.3 if name == "any" else X > 0.7 if name == "all" else X
    chunks = ((1, 0, 2, 3, 1, 1, 4, 5, 0, 6), (10,), (9, 8))
    for axis, keepdims in [(None, False), (None, True), (0, False), (-1, True), ((0, 2), False)]:
        if "arg" not in name or not isinstance(axis, tuple):
            lazy = getattr(vkreduce.dask, name)(da.from_array(x, chunks), axis, keepdims, device=device)
            result, model = lazy.compute(), getattr(np, name)(x, axis, keepdims=keepdims)
            assert (lazy.dtype, lazy.shape) == (result.dtype, result.shape) == (model.dtype, model.shape)
            expected = getattr(np, name)(x.astype(np.float64), axis, keepdims=keepdims)
            np.testing.assert_allclose(result, expected, rtol=1e-4 if name == "prod" else 2e-6)


def test_more_reductions_and_types(device):
    x, wide = da.from_array(X, 5), X.astype(np.float64)
    integers = da.from_array(np.int8([[100, -7], [101, 8], [102, 0]]), 1)
    pairs = [
        (vkreduce.dask.logsumexp(x, 1, device=device), np.log(np.exp(wide).sum(1))),
        (vkreduce.dask.norm(x, device=device), np.linalg.norm(wide)),
        (vkreduce.dask.norm(x, np.inf, 0, device=device), np.abs(wide).max(0)),
        (vkreduce.dask.norm(x, 3, 0, device=device), np.linalg.norm(wide, 3, 0)),
        (vkreduce.dask.std(x, 0, ddof=1, device=device), wide.std(0, ddof=1)),
        (vkreduce.dask.sum(x, (), device=device), wide),
        (vkreduce.dask.mean(x[x > 1.1], device=device), wide[X > 1.1].mean()),
        (vkreduce.dask.sum(x[x > 9], device=device), 0),
        (vkreduce.dask.sum(x[:0], 1, device=device), np.zeros((0, 17))),
        (vkreduce.dask.sum(integers, 0, device=device), [303, 1]),
        (vkreduce.dask.mean(integers, 0, device=device), [101, 1 / 3]),
    ]
    for lazy, expected in pairs:
        np.testing.assert_allclose(lazy.compute(), expected, rtol=2e-6)


def test_errors_name_their_cause():
    with pytest.raises(TypeError, match="not a ndarray"):
        vkreduce.dask.any(X)
    with pytest.raises(TypeError, match="complex64"):
        vkreduce.dask.sum(da.from_array(X + 1j))
    with pytest.raises(TypeError, match="`dtype` by its name"):
        vkreduce.dask.sum(da.from_array(X), 0, np.float64)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        vkreduce.dask.argmax(da.from_array(X)[da.from_array(X[:, 0, 0] > 1)])
    with pytest.raises(np.exceptions.AxisError):
        vkreduce.dask.sum(da.from_array(X), 3)
    with pytest.raises(ValueError, match="no device `cuda`"):
        vkreduce.dask.sum(da.from_array(X), device="cuda").compute()


def test_a_cluster_that_loses_a_worker(tmp_path):
    def chunk(number):
        return np.random.default_rng(number).normal(number, 1, (500, 300)).astype(np.float32)

    def load(number):
        """The worker on Vulkan dies once it holds states that nobody else has."""
        (tmp_path / f"{os.getpid()} {dask.config.get('vkreduce.device', 'auto')} {number}").touch()
        held = [type(value).__name__ for value in list(distributed.get_worker().data.values())]
        if os.getpid() == victim and held.count("States") >= 3:
            (tmp_path / "devices").write_text(" ".join(vkreduce._device.context_of.__self__._by_name))
            os.kill(victim, signal.SIGKILL)
        # The other leaves it time to get that far.
        time.sleep(0 if os.getpid() == victim or (tmp_path / "devices").exists() else 0.5)
        return chunk(number)

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "local_directory": tmp_path / "dask",
    }
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        (first, victim), (second, survivor) = client.run(os.getpid).items()
        for worker, device in [(first, "vulkan"), (second, "cpu")]:
            client.run(
                lambda name: dask.config.set({"vkreduce.device": name}) and None, device, workers=[worker]
            )
        pieces = [da.from_delayed(dask.delayed(load)(number), (500, 300), np.float32) for number in range(40)]
        x = da.concatenate(pieces)
        lazy = [vkreduce.dask.mean(x, 0), vkreduce.dask.var(x), vkreduce.dask.argmax(x, 0)]
        mean, variance, index = (future.result(timeout=120) for future in client.compute(lazy))

    wide = np.concatenate([chunk(number) for number in range(40)]).astype(np.float64)
    np.testing.assert_allclose(mean, wide.mean(0), rtol=1e-6)
    np.testing.assert_allclose(variance, wide.var(), rtol=2e-6)
    np.testing.assert_array_equal(index, wide.argmax(0))
    assert "vulkan:0" in (tmp_path / "devices").read_text().split()
    lost = {path.name.split()[2] for path in tmp_path.glob(f"{victim} vulkan *")}
    by_survivor = {path.name.split()[2] for path in tmp_path.glob(f"{survivor} cpu *")}
    # The nanny starts a third worker, which has no setting of its own and may be in time to help.
    by_third = {path.name.split()[2] for path in tmp_path.glob("* auto *")}
    assert by_survivor and lost & (by_survivor | by_third)
