"""The NumPy-style functions, against NumPy itself in float64."""

import numpy as np
import pytest
import vkreduce

RANDOM = np.random.default_rng(7)
X = RANDOM.normal(1, 2, (3, 5, 37)).astype(np.float32)
SMALL = RANDOM.integers(1, 4, (4, 9))
NUMPYS = [
    "sum",
    "mean",
    "prod",
    "max",
    "min",
    "var",
    "std",
    "any",
    "all",
    "argmax",
    "argmin",
    "cumsum",
    "cumprod",
]


def check(result, expected, dtype, tolerance=2e-6):
    assert (result.dtype, result.shape) == (dtype, np.shape(expected))
    scale = np.max(np.abs(expected), initial=0, where=np.isfinite(expected))
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance * scale)


@pytest.mark.parametrize("name", NUMPYS)
@pytest.mark.parametrize("axis", [None, 1, -1])
def test_as_numpy(name, axis, device):
    ours, theirs = getattr(vkreduce, name), getattr(np, name)
    x = 1 + X / 64 if "prod" in name else X
    result, model = ours(x, axis, device=device), theirs(x, axis)
    assert type(result) is type(model)
    check(result, theirs(x.astype(np.float64), axis), model.dtype, 1e-5)


@pytest.mark.parametrize("name", NUMPYS)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float16, np.float64])
def test_result_types_are_numpys(name, dtype, device):
    x = (SMALL - 1 if dtype is bool else SMALL).astype(dtype)
    result, wide = getattr(vkreduce, name)(x, 1, device=device), getattr(np, name)(x.astype(np.float64), 1)
    check(result, wide, getattr(np, name)(x, 1).dtype, 1e-3 if dtype is np.float16 else 1e-12)


def test_numpys_options(device):
    wide, mask = X.astype(np.float64), RANDOM.random((5, 37)) < 0.7
    hostile = np.where(mask, X, np.float32("nan"))
    for name in ["sum", "mean", "var"]:
        result = getattr(vkreduce, name)(hostile, (0, 2), True, where=mask, device=device)
        check(result, getattr(np, name)(wide, (0, 2), keepdims=True, where=mask), np.float32)
    check(
        vkreduce.std(hostile, -1, ddof=1, where=mask, device=device),
        wide.std(-1, ddof=1, where=mask),
        np.float32,
    )
    check(vkreduce.sum(X, (), device=device), wide, np.float32)
    check(vkreduce.sum(X, 0, dtype=np.float64, device=device), wide.sum(0), np.float64, 1e-14)
    check(vkreduce.cumsum(X, 0, np.float64, device=device), wide.cumsum(0), np.float64, 1e-14)
    check(vkreduce.sum(SMALL, 0, dtype=np.float32, device=device), SMALL.sum(0), np.float32)
    check(vkreduce.mean(SMALL, 0, dtype=np.float32, device=device), SMALL.mean(0), np.float32)
    assert vkreduce.sum(np.full(3, 100, np.int8), dtype=np.int8, device=device) == 44
    out = np.zeros((5, 74), np.float32)[:, ::2]
    assert vkreduce.max(X, 0, out=out, device=device) is out and (out == X.max(0)).all()


@pytest.mark.parametrize("order", [None, 1, 2, 3.5, np.inf])
def test_norm(order, device):
    check(
        vkreduce.norm(X, order, 1, device=device), np.linalg.norm(X.astype(np.float64), order, 1), np.float32
    )


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "cumsum", "var"])
def test_a_swapped_dtype(name, device):
    x = np.arange(1, 6).astype(">f4")
    check(getattr(vkreduce, name)(x, dtype=x.dtype, device=device), getattr(np, name)(x), np.float32)


def test_the_ends_of_a_histogram(device):
    nanoseconds = 1_700_000_000_000_000_001 + np.arange(100) * 10_000_001
    for x in (nanoseconds, -nanoseconds):
        assert vkreduce.histogram(x, 2, device=device)[0].tolist() == [50, 50]
    counts, edges = vkreduce.histogram(np.float32([0.1]), 2, (0, 0.1), device=device)
    assert counts.tolist() == [0, 1] and edges.dtype == np.float32


def test_hard_values(device):
    assert vkreduce.var([1, 2, 3, 4, 5], device=device) == 2
    assert vkreduce.var(np.float32([0, 3]), device=device) == 2.25
    assert np.isnan(
        [vkreduce.var(np.float32(x), device=device) for x in ([1, np.inf], [np.inf], [np.nan, 1], [])]
    ).all()
    assert vkreduce.sum(np.float16([6e4, 6e4]), out=np.empty(()), device=device) == 120_000
    assert vkreduce.logsumexp(np.float32([1000, 1000]), device=device) == pytest.approx(1000 + np.log(2))
    assert vkreduce.var(np.float32([5, 5, 5]), device=device) == 0
    assert vkreduce.std(np.float32([1e30, -1e30]), device=device) == pytest.approx(1e30)
    assert vkreduce.var(np.float32([1e6 + 1, 1e6 + 3]), device=device) == pytest.approx(1)
    assert np.isnan(vkreduce.var(np.float32([1]), ddof=1, device=device))
    assert vkreduce.argmax([1, np.nan, 3], device=device) == 1
    assert vkreduce.sum([2**62, 1], device=device) == 2**62 + 1
    assert vkreduce.sum(2.5, device=device) == 2.5
    nothing = np.zeros((0, 3), np.float32)
    assert vkreduce.sum(nothing, 0, device=device).tolist() == [0, 0, 0]
    assert vkreduce.max(nothing, 0, device=device).tolist() == [-np.inf] * 3
    assert vkreduce.norm(nothing, np.inf, 0, device=device).tolist() == [0, 0, 0]
    assert vkreduce.softmax(nothing, device=device).shape == (0, 3)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_softmax_and_norms(device):
    wide, mask = X.astype(np.float64), np.arange(37) < 20
    powers = np.exp(wide * 0.5) * mask
    check(
        vkreduce.softmax(X, scale=0.5, where=mask, device=device),
        powers / powers.sum(-1, keepdims=True),
        np.float32,
    )
    check(
        vkreduce.log_softmax(X, 1, device=device),
        wide - np.log(np.exp(wide).sum(1, keepdims=True)),
        np.float32,
    )
    check(vkreduce.softmax([0, 0], device=device), [0.5, 0.5], np.float64)
    weight, bias = X[0, 0], X[1, 1]
    check(
        vkreduce.layer_norm(X, weight, bias, device=device),
        standardized(wide, -1) * weight + bias,
        np.float32,
    )
    check(vkreduce.layer_norm(X, 2, axis=(0, 2), device=device), standardized(wide, (0, 2)) * 2, np.float32)
    roots = np.sqrt(np.square(wide).mean(-1, keepdims=True) + 0.5)
    check(vkreduce.rms_norm(X, weight, eps=0.5, device=device), wide / roots * weight, np.float32)
    check(vkreduce.normalize(X, 1, p=1, device=device), wide / np.abs(wide).sum(1, keepdims=True), np.float32)
    check(
        vkreduce.instance_norm(X, bias=bias[:5], device=device),
        standardized(wide, 2) + bias[:5, None],
        np.float32,
    )
    pairs = standardized(wide[:, :4].reshape(3, 2, -1), 2).reshape(3, 4, 37)
    check(vkreduce.group_norm(X[:, :4], 2, device=device), pairs, np.float32)


def test_selections(device):
    for largest in (True, False):
        values, indices = vkreduce.topk(SMALL, 5, largest=largest, device=device)
        expected = np.argsort(-SMALL if largest else SMALL, -1, kind="stable")[:, :5]
        np.testing.assert_array_equal(indices, expected, strict=True)
        np.testing.assert_array_equal(values, np.take_along_axis(SMALL, expected, -1), strict=True)
    assert vkreduce.cumsum([1, 2, 3], exclusive=True, reverse=True, device=device).tolist() == [5, 3, 0]
    for x, options in [
        (X, {}),
        (X, {"bins": 7, "range": (-1, 2)}),
        (SMALL, {"bins": 4}),
        (np.ones(3), {}),
        (X[:0], {}),
    ]:
        counts, edges = vkreduce.histogram(x, **options, device=device)
        np.testing.assert_array_equal(counts, np.histogram(x, **options)[0], strict=True)
        np.testing.assert_allclose(edges, np.histogram(x, **options)[1], atol=1e-6)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: vkreduce.sum(X, 3), np.exceptions.AxisError, "axis 3 is out of bounds"),
        (lambda: vkreduce.sum(X, (0, 0)), ValueError, "repeated axis"),
        (lambda: vkreduce.sum(X, 0, np.float64), TypeError, "`dtype` by its name"),
        (lambda: vkreduce.argmax(X, (0, 1)), TypeError, "tuple"),
        (lambda: vkreduce.argmax(X[:0]), ValueError, "ArgMax"),
        (lambda: vkreduce.sum(X + 1j), TypeError, "complex64 is not supported"),
        (lambda: vkreduce.sum(["a"]), TypeError, "U1 is not supported"),
        (lambda: vkreduce.sum(None), TypeError, "object is not supported"),
        (lambda: vkreduce.sum(np.ma.masked_less(X, 0)), TypeError, "masked array"),
        (lambda: vkreduce.sum(X, where=X), TypeError, "`where` must be of bool"),
        (lambda: vkreduce.sum(X, where=[True, False]), ValueError, r"\[2\].*does not broadcast"),
        (lambda: vkreduce.sum(X, 0, out=np.zeros(37)), ValueError, r"`out` has the shape \(37,\)"),
        (lambda: vkreduce.sum(np.zeros((1,) * 17)), NotImplementedError, "rank 17"),
        (lambda: vkreduce.sum(X, device="cuda"), ValueError, "no device `cuda`"),
        (lambda: vkreduce.sum(X, device=0), TypeError, "named by a string"),
        (lambda: vkreduce.topk(X, 38), ValueError, "k is 38"),
        (lambda: vkreduce.topk(X, -1), ValueError, "`k` is -1"),
        (lambda: vkreduce.topk(X > 0, 1), TypeError, "TopK does not take bool"),
        (lambda: vkreduce.layer_norm(X, np.ones(5)), ValueError, r"\[5\].*does not broadcast"),
        (lambda: vkreduce.group_norm(X, 2), ValueError, "2 groups do not divide the 5 channels"),
        (lambda: vkreduce.norm(X[0], 2), ValueError, "matrix norms"),
        (lambda: vkreduce.histogram(X, [0, 1]), TypeError, "`bins` must be a whole number"),
        (lambda: vkreduce.histogram([np.nan]), ValueError, "not finite"),
        (lambda: vkreduce.cumsum(np.broadcast_to(X[0, 0, :1], (2**20, 2**25)), 0), MemoryError, "allocate"),
    ],
)
def test_errors_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
