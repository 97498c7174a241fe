// Checked against the installed package's types, and never run.
import { compile, NestlingError, type Tensor } from "nestling";
import { compute, placeholder, reduce, Sum, size } from "nestling/builder";
import { readCsv, readNpy, writeNpy } from "nestling/io";
import * as slim from "nestling/slim";
import plugin from "nestling/vite";

const program = await compile("");
const A = readNpy(new Uint8Array());
const { C } = await program.run({ A, B: [[1, 2]], x: 1, on: true, image: new ImageData(1, 1), T: readCsv("").tensor });
if (C.dtype === "i64") C.data satisfies BigInt64Array;
new Blob([writeNpy(C)]);

const kernel = await program.kernel({ sizes: { M: 512 }, threads: "auto", strict: true });
kernel.inputs.A.data.set(new Float32Array(4));
kernel.outputs.C satisfies Tensor;
new ImageData(kernel.read("C", new Uint8ClampedArray(4)), 1, 1);
await WebAssembly.compile(kernel.wasm);
// @ts-expect-error
kernel.inputs.A.data = new Float32Array(4);
// @ts-expect-error
await program.kernel({ schedule: "fast" });
// @ts-expect-error
await program.run({ A: "text" });

const typed = await compile<{ inputs: { X: "f32" }; outputs: { n: "i64" } }>("");
(await typed.run({ X: [1] })).n.data satisfies BigInt64Array;
(await typed.kernel()).read("X") satisfies Float32Array;
// @ts-expect-error
await typed.run({ Y: [1] });

try {
  kernel.run();
} catch (error) {
  if (error instanceof NestlingError && error.kind === "runtime") error.line satisfies number | undefined;
}

const N = size("N");
const X = placeholder("X", "f32", [N]);
const squares = compute("squares", { i: N }, (i) => X.load(i).pow(2));
String(reduce("total", {}, Sum(), squares, { i: N }));
// @ts-expect-error
X.add("1");
// @ts-expect-error
placeholder("X", "float32");
// @ts-expect-error
reduce("total", {}, Sum, squares, { i: N });
// @ts-expect-error
squares.schedule("unroll(i)");
// @ts-expect-error
new NestlingError("mine");

(await slim.compile("output y = 1", { compiler: "compiler.wasm" })) satisfies slim.Program;
// @ts-expect-error
slim.compile("output y = 1");

plugin({ threads: 1, strict: true, types: false }).name satisfies string;
// @ts-expect-error
plugin({ thread: 1 });

type Stateful = { inputs: { x: "f32" }; outputs: { y: "f32" }; state: { count: "i32" } };
(await (await compile<Stateful>("")).kernel()).read("count") satisfies Int32Array;
