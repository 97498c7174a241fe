// More live kernels than an engine has address space to give a memory each.
import assert from "node:assert/strict";
import { CROWD } from "../js/scenarios/crowd.mjs";
import { testEverywhere } from "../package/everywhere.mjs";

testEverywhere("the kernels of a thousand programs live at once, in separate buffers", "crowd", (report) =>
  assert.deepEqual(report, CROWD),
);
