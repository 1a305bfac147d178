"""What must work with only the wheel and NumPy. Its argument is ONNX's test_softmax_example."""

import sys

import numpy as np
import vkreduce

for device in ["auto", "cpu", "vulkan"]:
    (y,) = vkreduce.Model(sys.argv[1], device).run({"x": np.zeros((1, 3), np.float32)}).values()
    assert np.allclose(y, 1 / 3) and vkreduce.sum([[0, 1, 2], [3, 4, 5]], 1, device=device).tolist() == [
        3,
        12,
    ]

try:
    import vkreduce.dask
except ImportError as error:
    assert "vkreduce[dask]" in str(error)
else:
    sys.exit("Dask is installed")
