import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { zipSync } from "fflate";
import { readNpy, readNpz, writeNpy } from "nestling/io";
import { withHeader } from "./fuzz/targets.mjs";
import { failure, plain } from "./helpers.mjs";

const saved = (name) => readFileSync(new URL(`numpy/${name}`, import.meta.url));
const cube = (value) => Array.from({ length: 24 }, (_, i) => value(i));
const edited = (from, to) => Buffer.from(saved("plain.npy").toString("latin1").replace(from, to), "latin1");

test("reads every dtype, in both byte orders and both layouts", () => {
  const arrays = readNpz(saved("dtypes.npz"));
  assert.equal(Object.keys(arrays).length, 48);
  const dtypes = { b1: "bool", u1: "u8", i1: "i8", i2: "i16", i4: "i32", i8: "i64", f2: "f16", f4: "f32", f8: "f64" };
  const unsigned = { u2: "u16", u4: "u32", u8: "i64" };
  const half = (bits) => (bits ? (bits >> 15 ? -1 : 1) * (1024 + (bits & 1023)) * 2 ** (((bits >> 10) & 31) - 25) : 0);
  for (const [name, { dtype, shape, data }] of Object.entries(arrays)) {
    const code = name.slice(0, 2);
    assert.deepEqual([dtype, shape], [dtypes[code] ?? unsigned[code], [2, 3, 4]], name);
    const expected = cube((i) => (code === "b1" ? i % 2 : code[0] === "u" ? i * 5 : i * 5 - 60));
    assert.deepEqual(Array.from(data, dtype === "f16" ? half : Number), expected, name);
  }
});

test("reads versions 2 and 3, 0-d and empty arrays, and bytes at any alignment", () => {
  for (const name of ["version2.npy", "version3.npy"]) {
    assert.deepEqual(plain(readNpy(saved(name))), { dtype: "i16", shape: [2, 3, 4], data: cube((i) => i) });
  }
  const { scalar, empty, größe } = readNpz(saved("edges.npz"));
  assert.deepEqual(plain(scalar), { dtype: "f64", shape: [], data: [2.5] });
  assert.deepEqual(plain(empty), { dtype: "f32", shape: [0, 3], data: [] });
  assert.deepEqual([...größe.data], [2n ** 62n, -(2n ** 63n)]);
  const shifted = new Uint8Array([0, ...saved("plain.npy")]).subarray(1);
  assert.deepEqual(
    [...readNpy(shifted).data],
    cube((i) => i / 4 - 1),
  );
});

test("writes the bytes that NumPy does, and reads back what it writes", () => {
  assert.deepEqual(Buffer.from(writeNpy(readNpy(saved("plain.npy")))), saved("plain.npy"));
  for (const tensor of Object.values({ ...readNpz(saved("dtypes.npz")), ...readNpz(saved("edges.npz")) })) {
    assert.deepEqual(readNpy(writeNpy(tensor)), tensor);
  }
  const data = new Float32Array(3);
  assert.throws(() => writeNpy({ dtype: "f32", shape: [4], data }), failure("shape", /4 elements, but 3/));
  assert.throws(() => writeNpy({ dtype: "i32", shape: [3], data }), failure("input", /Float32Array/));
});

test("writes bf16, which NumPy lacks, as f32", () => {
  const written = writeNpy({ dtype: "bf16", shape: [3], data: Uint16Array.of(0x3fc0, 0xff80, 1) });
  assert.deepEqual(plain(readNpy(written)), { dtype: "f32", shape: [3], data: [1.5, -Infinity, 2 ** -133] });
});

test("names what it cannot read", () => {
  const refused = [
    [saved("pickled.npy"), "input", /pickled/],
    [saved("structured.npy"), "input", /structured/],
    [saved("complex.npy"), "input", /complex numbers.*<c8/],
    [saved("huge-uint64.npy"), "input", /element \[1\] does not fit i64/],
    [saved("edges.npz"), "input", /use readNpz/],
    [saved("plain.npy").subarray(0, 200), "input", /cut short: it ends at byte 200.* 224/],
    [Buffer.concat([saved("plain.npy"), saved("plain.npy")]), "input", /224 bytes after its array/],
    [edited("(2, 3, 4), }       ", "(2, 3, 4000000000)}"), "limit", /claims f32\[2, 3, 4000000000\]/],
    [edited("(2, 3, 4)", "(2,-3, 4)"), "input", /no valid 'shape'/],
    [edited("\x01\x00", "\x04\x00"), "input", /version 4.0/],
    ["plain.npy", "input", /expected a file's bytes/],
  ];
  for (const [bytes, kind, pattern] of refused) assert.throws(() => readNpy(bytes), failure(kind, pattern));
  const archive = zipSync({ "x.npy": saved("pickled.npy") });
  assert.throws(() => readNpz(archive), failure("input", /in "x.npy": .*pickled/));
});

test("a header is read as the dictionary that it is", () => {
  const read = (text) => readNpy(withHeader(Buffer.from(text)));
  const typeOf = ({ dtype, shape }) => [dtype, shape];
  assert.deepEqual(typeOf(read(`{"shape":(3L,),"fortran_order":True,"descr":"int16"}`)), ["i16", [3]]);
  assert.deepEqual(typeOf(read("{'descr': '<d', 'fortran_order': False, 'shape': ()}")), ["f64", []]);
  const rest = "'descr': '<f4', 'fortran_order': False";
  const refused = [
    [`{${rest}, 'note': "'shape': (2,),", 'shape': (3,)}`, "input", /"note" is unknown or repeated/],
    [`{${rest}, 'shape': (2,), 'shape': (3,)}`, "input", /"shape" is unknown or repeated/],
    [`{${rest}, 'shape': (2,)} more`, "input", /cannot be read from "} more"/],
    [`{${rest}, 'shape': (${"1,".repeat(65)})}`, "limit", /65 axes/],
  ];
  for (const [text, kind, pattern] of refused) assert.throws(() => read(text), failure(kind, pattern));
});

test("names what is wrong with an archive", () => {
  const intact = Buffer.from(zipSync({ "x.npy": saved("plain.npy"), "y.npy": saved("plain.npy") }));
  const [entry, end] = ["PK\x01\x02", "PK\x05\x06"].map((record) => intact.indexOf(record));
  const faults = [
    [entry + 8, 1, /encrypted/],
    [entry + 10, 12, /"x.npy" is packed by zip's method 12/],
    [35, 0xffff, /cannot be unpacked from "x.npy" on/],
    [entry + 20, intact.length - 40, /"y.npy" overlaps another entry/],
    [end + 8, 1, /miscounts its entries/],
    [end + 18, 1, /directory points outside it/],
    [entry + 48, 0x1b1b, /holds "x.\\u001b\\u001by", which is no .npy file/],
  ];
  for (const [position, value, pattern] of faults) {
    const archive = Buffer.from(intact);
    archive.writeUInt16LE(value, position);
    assert.throws(() => Object.values(readNpz(archive)), failure("input", pattern));
  }
});

test("a member that holds no numbers only fails when it is used", () => {
  const members = {
    "layer.0/w.npy": saved("plain.npy"),
    "names.npy": saved("pickled.npy"),
    "notes.txt": Buffer.from("hi"),
  };
  const arrays = readNpz(zipSync(members));
  assert.deepEqual(Object.keys(arrays), ["layer.0/w", "names", "notes.txt"]);
  assert.deepEqual(arrays["layer.0/w"], readNpy(saved("plain.npy")));
  assert.throws(() => arrays.names, failure("input", /in "names.npy": .*pickled/));
  assert.throws(() => arrays["notes.txt"], failure("input", /"notes.txt", which is no .npy file/));
});

test("refuses an archive that claims more than the limit", () => {
  const archive = Buffer.from(zipSync({ "x.npy": saved("plain.npy") }));
  archive.writeUInt32LE(3e9, archive.indexOf("PK\x01\x02") + 24);
  assert.throws(() => readNpz(archive), failure("limit", /claims 3000000000 bytes/));
});

test("a file cut anywhere is refused", () => {
  for (const [read, bytes] of [
    [readNpy, saved("plain.npy")],
    [readNpz, saved("edges.npz")],
  ]) {
    for (let length = 2; length < bytes.length; length++) {
      assert.throws(() => read(bytes.subarray(0, length)), failure("input", /cut short/));
    }
  }
});

test("damage to any byte of an archive never silently changes a value", () => {
  for (const archive of [saved("edges.npz"), zipSync({ "x.npy": saved("plain.npy") })]) {
    const intact = Object.values(readNpz(archive));
    for (let position = 0; position < archive.length; position++) {
      const damaged = Uint8Array.from(archive);
      damaged[position] ^= 0x11;
      let arrays;
      try {
        arrays = Object.values(readNpz(damaged));
      } catch (error) {
        assert.equal(error.name, "NestlingError", `byte ${position}: ${error}`);
        continue;
      }
      assert.deepEqual(arrays, intact, `byte ${position}`);
    }
  }
});
