"""ONNX Runtime's own operators, against its CPU provider."""

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import command, needs_the_command, options
from nodes import check, floats, ints, one_node, random

pytestmark = pytest.mark.parametrize("device", ["vulkan"], indirect=True)


@pytest.mark.parametrize("op_type", ["FastGelu", "BiasGelu"])
def test_gelus(op_type, device):
    check(device, op_type, [3 * floats(2, 5, 24), floats(24)])


def test_fast_gelu_without_a_bias(device):
    check(device, "FastGelu", [3 * floats(7, 9)])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_norms(dtype, device):
    x, skip = floats(2, 5, 48, dtype=dtype), floats(2, 5, 48, dtype=dtype)
    scale, shift, bias = floats(3, 48, dtype=dtype)
    with_the_sum = [dtype, None, None, dtype]
    check(device, "SimplifiedLayerNormalization", [x, scale], domain="", epsilon=0.1)
    check(device, "SkipLayerNormalization", [x, skip, scale, shift, bias], with_the_sum, epsilon=0.1)
    check(device, "SkipLayerNormalization", [x, skip[0], scale, None])
    check(device, "SkipSimplifiedLayerNormalization", [x, skip, scale], with_the_sum, epsilon=0.1)
    check(device, "SkipSimplifiedLayerNormalization", [x[0], skip[0], scale, bias])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved, device):
    tables, positions = list(floats(2, 40, 8)), random.integers(0, 40, (2, 5))
    check(device, "RotaryEmbedding", [floats(2, 5, 48), positions, *tables], interleaved=interleaved)
    check(device, "RotaryEmbedding", [floats(2, 3, 5, 16), np.array([7]), *tables], interleaved=interleaved)
    partly = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 16}
    check(device, "RotaryEmbedding", [floats(2, 5, 48), positions, *tables], **partly)


MULTI_HEAD = {
    "plain": {},
    "bias": {3: floats(32 + 32 + 48)},
    "lengths": {4: ints(7, 3)},
    "padding": {4: (np.arange(7) < [[7], [3]]).astype(np.int32)},
    "mask of each query": {4: (random.random((2, 5, 7)) < 0.7).astype(np.int32)},
    "attention bias": {5: floats(1, 4, 5, 7)},
    "cached keys": {1: floats(2, 4, 7, 8), 2: floats(2, 4, 7, 8)},
}


@pytest.mark.parametrize("form", MULTI_HEAD)
def test_multi_head_attention(form, device):
    inputs = {0: floats(2, 5, 32), 1: floats(2, 7, 32), 2: floats(2, 7, 48)} | MULTI_HEAD[form]
    check(device, "MultiHeadAttention", [inputs.get(place) for place in range(6)], num_heads=4, scale=0.3)


@pytest.mark.parametrize("tokens", [1, 5])
def test_multi_head_attention_with_a_past(tokens, device):
    inputs = [*floats(3, 2, tokens, 32), None, None, None, *floats(2, 2, 4, 6, 8)]
    check(device, "MultiHeadAttention", inputs, [np.float32] * 3, num_heads=4, unidirectional=1)


GROUPED = {
    "plain": {},
    "rotary": {"do_rotary": 1},
    "interleaved": {"do_rotary": 1, "rotary_interleaved": 1},
    "window": {"local_window_size": 3},
    "capped": {"softcap": 2.0, "scale": 0.7},
}

# The new tokens, the room in the past, and each item's keys with the new ones.
PROGRESS = {
    "first prompt": (6, 0, [6, 6]),
    "token": (1, 9, [10, 10]),
    "uneven tokens in a large cache": (1, 30, [12, 4]),
    "second prompt": (4, 30, [11]),
}


@pytest.mark.parametrize("form", GROUPED)
@pytest.mark.parametrize("progress", PROGRESS)
def test_group_query_attention(form, progress, device):
    (tokens, room, lengths), attributes = PROGRESS[progress], GROUPED[form]
    batch, dtype = len(lengths), np.float16 if form == "rotary" else np.float32
    new = [floats(batch, tokens, heads * 32, dtype=dtype) for heads in (6, 2, 2)]
    if form in ("rotary", "window"):
        new = [np.concatenate(new, axis=2), None, None]
    inputs = [*new, *floats(2, batch, 2, room, 32, dtype=dtype), ints(*lengths) - 1, ints(max(lengths))]
    if "do_rotary" in attributes:
        inputs += list(floats(2, 40, 8 if form == "interleaved" else 16, dtype=dtype) / 2)
    if form == "capped":
        inputs += [None, None, None, floats(batch, 1, tokens, max(lengths))]

    # A cache may hold anything past its length.
    def compared(results):
        caches = [cache[item, :, :length] for cache in results[1:] for item, length in enumerate(lengths)]
        return [results[0], np.array(results[1].shape), *caches]

    attributes = attributes | {"num_heads": 6, "kv_num_heads": 2}
    check(device, "GroupQueryAttention", inputs, [dtype] * 3, compared, **attributes)


def some_bytes(*shape):
    return random.integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 32), (4, 128), (8, 32)])
@pytest.mark.parametrize("rows", [1, 19])
def test_matmul_n_bits(bits, block, rows, device):
    for depth, zero_points in [(256, None), (200, "packed"), (96, "floats")][: 3 if bits == 4 else 2]:
        blocks, columns = -(-depth // block), 37
        points = {
            "packed": some_bytes(columns, -(-blocks * bits // 8)),
            "floats": 8 + floats(columns, blocks),
        }
        weights = [some_bytes(columns, blocks, block * bits // 8), floats(columns, blocks)]
        inputs = [floats(2, rows, depth), *weights, points.get(zero_points), None, floats(columns)]
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        check(device, "MatMulNBits", inputs, constants=[1, 2, 3] if zero_points else [1, 2], **sizes)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_gather_block_quantized(bits, has_zero_points, device):
    inputs = [some_bytes(50, 96 * bits // 8), random.integers(-50, 50, (2, 7)), floats(50, 3)]
    inputs += [some_bytes(50, -(-3 * bits // 8))] if has_zero_points else []
    check(device, "GatherBlockQuantized", inputs, bits=bits, block_size=32)


@needs_the_command
def test_what_is_missing_is_left_to_the_cpu_provider_and_named_by_the_command(device, tmp_path, capfd):
    inputs = [*floats(3, 1, 2, 32), None, None, ints(1), ints(2), None, None, None, None, floats(2)]
    source, feeds = one_node("GroupQueryAttention", inputs, [np.float32] * 3, num_heads=2, kv_num_heads=2)
    expected = ort.InferenceSession(source, options()).run(None, feeds)[0]
    np.testing.assert_array_equal(vkreduce.session(source, device, options()).run(None, feeds)[0], expected)
    (tmp_path / "model.onnx").write_bytes(source)
    np.savez(tmp_path / "in.npz", **feeds)
    with pytest.raises(Exception, match="exit status 1"):
        command("run", "model.onnx", *(f"{name}=in.npz:{name}" for name in feeds), folder=tmp_path)
    assert "`head_sink` is not supported" in capfd.readouterr().err
