import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { compile } from "nestling";
import { readSafetensors } from "nestling/io";
import { failure, plain } from "./helpers.mjs";
import { safetensorsFile as file } from "./safetensors/file.mjs";

const saved = new Uint8Array(readFileSync(new URL("safetensors/dtypes.safetensors", import.meta.url)));
const entry = (dtype, shape, ...offsets) => ({ dtype, shape, data_offsets: offsets });

test("reads every dtype that the format's own library wrote, as views that a program takes", async () => {
  const { empty, "layer.0/größe": scalar, ...tensors } = readSafetensors(saved);
  assert.deepEqual(plain(empty), { dtype: "f32", shape: [0, 3], data: [] });
  assert.deepEqual(plain(scalar), { dtype: "f32", shape: [], data: [2.5] });
  assert.equal(Object.keys(tensors).length, 13);
  for (const [name, X] of Object.entries(tensors)) {
    const dtype = name === "uint64" ? "i64" : name.replace(/(?<=u)int|nt|loat/, "");
    assert.deepEqual([X.dtype, X.shape], [dtype, [2, 3]]);
    assert.equal(X.data.buffer, saved.buffer, name);
    const { Y } = await (await compile(`input X: ${dtype}[2, 3]\noutput Y = f32(X)`)).run({ X });
    assert.deepEqual([...Y.data], name === "bool" ? [0, 1, 1, 1, 1, 1] : [0, 5, 10, 15, 20, 25], name);
  }
});

test("copies what is not aligned, and a bool that is neither 0 nor 1", () => {
  const shifted = new Uint8Array([0, ...saved]).subarray(1);
  const tensors = readSafetensors(shifted);
  assert.deepEqual(tensors, readSafetensors(saved));
  assert.deepEqual(
    [tensors.int8, tensors.int16].map(({ data }) => data.buffer === shifted.buffer),
    [true, false],
  );
  const bools = file({ b: entry("BOOL", [3], 0, 3) }, [0, 7, 1]);
  assert.deepEqual([[...readSafetensors(bools).b.data], bools.at(-2)], [[0, 1, 1], 7]);
});

test("takes any name, any order, padding, and no tensor at all", () => {
  const header = `{"__proto__":${JSON.stringify(entry("U8", [1], 1, 2))},"a":${JSON.stringify(entry("U8", [], 0, 1))}}  `;
  const tensors = Object.entries(readSafetensors(file(header, [4, 5]))).map(([name, { data }]) => [name, ...data]);
  assert.deepEqual(tensors, [
    ["__proto__", 5],
    ["a", 4],
  ]);
  assert.deepEqual(readSafetensors(file({})), {});
});

test("a tensor that Nestling cannot hold throws when it is used", () => {
  const header = { a: entry("F8_E4M3", [1], 0, 1), b: entry("U64", [1], 1, 9), c: entry("I8", [1], 9, 10) };
  const tensors = readSafetensors(file(header, Array(10).fill(255)));
  assert.deepEqual([...tensors.c.data], [-1]);
  assert.throws(() => tensors.a, failure("input", /"a" has the unsupported dtype "F8_E4M3"/));
  assert.throws(() => tensors.b, failure("input", /element \[0\] of "b" does not fit i64/));
});

test("names what is wrong with a file", () => {
  const bytes = (a, b) => entry("U8", [b - a], a, b);
  const twice = `{"a":${JSON.stringify(bytes(0, 1))},"\\u0061":${JSON.stringify(entry("I8", [1], 0, 1))}}`;
  const refused = [
    [new Uint8Array(), "input", /cut short: it ends at byte 0/],
    [saved.subarray(0, 100), "input", /cut short: it ends at byte 100, but its header goes on/],
    [saved.subarray(0, -1), "input", /cut short.* but "bool" goes on/],
    [new Uint8Array([...saved, 0, 0]), "input", /goes on for 2 bytes after its end/],
    [Buffer.from("version https://git-lfs.github.com/spec/v1\n"), "input", /pointer of Git LFS/],
    [Buffer.from("<!doctype html>"), "input", /no safetensors file/],
    [Uint8Array.of(1, 225, 245, 5, 0, 0, 0, 0, 123), "limit", /claims 100000001 bytes/],
    [file(Buffer.from('{"\xff":1}', "latin1")), "input", /not UTF-8/],
    [file('{"a":'), "input", /not JSON/],
    [file(twice, [1]), "input", /the key "a" twice/],
    [file({ a: null }), "input", /"a" has no valid "dtype"/],
    [file({ a: entry("U8", [-1], 0, 0) }), "input", /"a" has no valid "shape"/],
    [file({ a: entry("U8", [1], 1, 0) }), "input", /"a" has no valid "data_offsets"/],
    [file({ a: entry("F32", [2], 0, 1) }, [1]), "input", /"a" is f32\[2\], but has 1 bytes/],
    [file({ a: bytes(0, 2), b: bytes(1, 2) }, [1, 2]), "input", /"b" overlaps/],
    [file({ a: bytes(1, 2) }, [1, 2]), "input", /no tensor has the bytes .* before "a"/],
    [file({ a: entry("U8", [0, 2 ** 31], 0, 0) }), "limit", /extents below 2\^31/],
    [file({ a: entry("U8", Array(65).fill(0), 0, 0) }), "limit", /65 axes/],
  ];
  for (const [given, kind, message] of refused) assert.throws(() => readSafetensors(given), failure(kind, message));
});
