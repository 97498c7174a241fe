// The files that `nestling run` takes as inputs.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { zipSync } from "fflate";
import { writeNpy } from "nestling/io";
import { temporaryFolder, writeFiles } from "./helpers.mjs";
import { safetensorsFile } from "./safetensors/file.mjs";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const list = (...values) => writeNpy({ dtype: "f64", shape: [values.length], data: Float64Array.from(values) });
const pickled = readFileSync(new URL("numpy/pickled.npy", import.meta.url));
const cwd = temporaryFolder();
writeFiles(cwd, {
  "list.nest": "input x: f64[N]\noutput y = x",
  "table.nest": "input x: f64[R, C]\noutput y = x",
  "trips.csv": "age,seat,km/h,at 12:00\n31,1,80,5\n45,2,90,6\n27,2B,70,7\n",
  "frame.dat": ",a,b\n3,1.5,2.5\n7,4.5,5.5\n",
  "counted.csv": "0,1\n5,3\n",
  "gaps.csv": "x\n1\n\n3\n",
  "a.npz": zipSync({ "w.npy": list(1, 2), "layer.0/weight.npy": list(3, 4), "names.npy": pickled }),
  "w.npy": list(1),
  "model.bin": safetensorsFile({ "h.0.w": { dtype: "BF16", shape: [2], data_offsets: [0, 4] } }, [192, 63, 0, 192]),
  "cut.safetensors": "abc",
});

const run = (...args) =>
  new Promise((done) => {
    execFile(process.execPath, [CLI, "run", "--json", ...args], { cwd }, (error, stdout, stderr) =>
      done({ data: error ? undefined : JSON.parse(stdout).y.data, stderr }),
    );
  });

describe("files on the command line", { concurrency: 2 }, () => {
  test("a part is read whatever its name is, and whatever the other parts hold", async () => {
    for (const [value, data] of Object.entries({
      "trips.csv:age": [31, 45, 27],
      "trips.csv:km/h": [80, 90, 70],
      "trips.csv:at 12:00": [5, 6, 7],
      "frame.dat:column1": [3, 7],
      "model.bin:h.0.w": [1.5, -2],
      "a.npz:w": [1, 2],
      "a.npz:layer.0/weight": [3, 4],
    })) {
      assert.deepEqual(await run("list.nest", `x=${value}`), { data, stderr: "" });
    }
  });

  test("a part that cannot be read says why", async () => {
    for (const [value, pattern] of Object.entries({
      "trips.csv:seat": /line 4 .*"2B" in the column "seat" is no number/,
      "a.npz:names": /pickled/,
      "cut.safetensors": /the safetensors file is cut short/,
      "w.npy:w": /has no part "w"/,
    })) {
      const { data, stderr } = await run("list.nest", `x=${value}`);
      assert.equal(data, undefined);
      assert.match(stderr, pattern);
    }
  });

  test("an index is left out with a note", async () => {
    assert.deepEqual(await run("table.nest", "x=frame.dat"), {
      data: [1.5, 2.5, 4.5, 5.5],
      stderr: "nestling: note: frame.dat: the unnamed index is left out: column1\n",
    });
  });

  test("an ambiguous file names the flag that settles it", async () => {
    assert.match((await run("table.nest", "x=counted.csv")).stderr, /line 1 [\s\S]*--header to yes .* to no /);
    assert.deepEqual((await run("table.nest", "x=counted.csv", "--header", "yes")).data, [5, 3]);
    assert.match((await run("list.nest", "x=gaps.csv")).stderr, /line 3 [\s\S]*--blank to "keep"/);
    assert.deepEqual((await run("list.nest", "x=gaps.csv", "--blank", "keep")).data, [1, "nan", 3]);
  });
});
