"""Writes the network of upscale.c, which sharpens a picture and doubles it. Its weights are set by hand.

usage: python upscale_model.py FILE.onnx
"""

import sys

import numpy as np
import onnx

# The first layer gives each colour's positive and negative part, so that its Relu loses nothing.
SIGNS = np.concatenate([np.eye(3), -np.eye(3)])
SHARPEN = np.array([[0, -1, 0], [-1, 6, -1], [0, -1, 0]]) / 2
BILINEAR = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16

NETWORK = """
<ir_version: 9, opset_import: ["": 18]>
upscale (float[1, 3, H, W] rendered) => (float[1, 3, ?, ?] upscaled) {
    pads = Constant<value_ints = [0, 0, 2, 2, 0, 0, 2, 2]>()
    padded = Pad<mode = "edge">(rendered, pads)
    sharp = Conv(padded, sharpen)
    parts = Relu(sharp)
    upscaled = ConvTranspose<strides = [2, 2], pads = [3, 3, 3, 3]>(parts, bilinear)
}
"""


def main() -> None:
    model = onnx.parser.parse_model(NETWORK)
    for name, taps in {"sharpen": SHARPEN, "bilinear": BILINEAR}.items():
        weights = np.multiply.outer(SIGNS, taps).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, sys.argv[1])


if __name__ == "__main__":
    main()
