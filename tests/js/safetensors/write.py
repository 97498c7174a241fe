"""Writes the file beside it with the format's own library. It needs numpy, ml_dtypes and safetensors."""

import os

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

os.chdir(os.path.dirname(os.path.abspath(__file__)))
names = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64".split()
values = np.arange(6).reshape(2, 3) * 5
tensors = {name: values.astype(name) for name in names} | {"bfloat16": values.astype(ml_dtypes.bfloat16)}
tensors |= {"layer.0/größe": np.array(2.5, "f4"), "empty": np.zeros((0, 3), "f4")}
save_file(tensors, "dtypes.safetensors", metadata={"format": "np", "note": '{"a": 1, "a": 2}'})
