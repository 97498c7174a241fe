import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { toStreams } from "../../scripts/lib/streams.mjs";

const { fromStreams } = await importPageCode("../../js/compiler/streams.ts");

test("a module comes back from its streams, but for alignments, which become the natural ones", () => {
  const module = readFileSync(new URL("../../dist/printer.wasm", import.meta.url));
  const back = fromStreams(new Uint8Array(Buffer.concat(toStreams(module))));
  assert.equal(back.length, module.length);
  assert.ok(WebAssembly.validate(back));
  const isRaisedAlignment = (at) => module[at - 1] >= 0x28 && module[at - 1] <= 0x3e && back[at] > module[at];
  const otherChange = module.findIndex((byte, at) => byte !== back[at] && !isRaisedAlignment(at));
  assert.equal(otherChange, -1);
});
