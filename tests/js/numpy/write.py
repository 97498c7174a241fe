"""Writes the files beside it, which show what NumPy itself saves and prints. Last run with NumPy 2.4."""

import json
import os

import numpy as np

os.chdir(os.path.dirname(os.path.abspath(__file__)))
cube = np.arange(24).reshape(2, 3, 4)

np.save("plain.npy", (cube / 4 - 1).astype("<f4"))
for major in (2, 3):
    with open(f"version{major}.npy", "wb") as file:
        np.lib.format.write_array(file, cube.astype("<i2"), version=(major, 0))
np.save("pickled.npy", np.array([{"a": 1}], dtype=object), allow_pickle=True)
np.save("structured.npy", np.zeros(2, dtype=[("x", "f4"), ("y", "i4")]))
np.save("complex.npy", np.zeros(2, dtype="c8"))
np.save("huge-uint64.npy", np.array([1, 2**63], dtype="u8"))

arrays = {}
for code in "b1 u1 i1 i2 i4 i8 f2 f4 f8 u2 u4 u8".split():
    values = cube % 2 if code == "b1" else cube * 5 if code[0] == "u" else cube * 5 - 60
    for order, mark in (("little", "<"), ("big", ">")):
        arrays[f"{code} {order} C"] = values.astype(mark + code)
        arrays[f"{code} {order} F"] = np.asfortranarray(values.astype(mark + code))
np.savez_compressed("dtypes.npz", **arrays)
np.savez("edges.npz", scalar=np.float64(2.5), empty=np.zeros((0, 3), "f4"), größe=np.array([2**62, -(2**63)]))

printed = {
    "integers": np.array([[1, -20, 300], [4, 5, 6]], "i4"),
    "bools": np.array([True, False]),
    "whole": np.array([1, 20, -0.0], "f4"),
    "fractions": np.array([0.1, 1 / 3, 25.5], "f4"),
    "doubles": np.array([0.1, 1 / 3, 25.5]),
    "halves": np.array([0.1, 1 / 3, 25.5], "f2"),
    "ties": np.array([0.53125, 19.125], "f2"),
    "specials": np.array([1.5, np.nan, -np.inf]),
    "spread": np.array([1e-5, 1.25, -3e100]),
    "millions": np.array([1e6, 2.5e6], "f4"),
    "wrapped": np.arange(40) / 8,
    "cube": cube,
    "summarized": np.arange(2000, dtype="i2").reshape(10, 20, 10),
    "empty": np.zeros((0, 3)),
    "scalar": np.array(3, "f4"),
    "tiny": np.array(1e-5, "f4"),
}
np.savez_compressed("printed.npz", **printed)
with open("printed.json", "w") as file:
    print(json.dumps({name: str(array) for name, array in printed.items()}, indent=2), file=file)
