import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";

const { toStreams, fromStreams } = await importPageCode("../../js/compiler/streams.ts");
const printer = readFileSync(new URL("../../dist/printer.wasm", import.meta.url));

test("a module comes back from its streams, whatever its code section holds", () => {
  const noise = Array.from({ length: 5000 }, (_, at) => Math.imul(at + 1, 0x9e3779b1) >>> 24);
  const ofNoise = Buffer.from([...printer.subarray(0, 8), 10, 0x80 | (4000 & 0x7f), 4000 >> 7, ...noise]);
  for (const module of [printer, ofNoise]) {
    const streams = toStreams(module);
    assert.ok(streams.filter((stream) => stream.length > 0).length > 4);
    assert.ok(module.equals(fromStreams(new Uint8Array(Buffer.concat(streams)))));
  }
});
