// Everything that the playground uses of the package. It is not public, and www imports no other code from js.
//
// This file only re-exports, and package.json declares that no module has side effects. The bundler therefore gives the
// page and each worker just the modules whose exports they use.
export { NestlingError } from "./base/error.ts";
export { fetchBytes } from "./base/platform.ts";
export { messageOf, show, showNames, showShape } from "./base/show.ts";
export type { Description, DType, Kernel, Progress, Tensor, TensorType, Tuned } from "./base/types.ts";
export { type FullCompiler, loadFull } from "./compiler/full.ts";
export { loadPrinter } from "./compiler/printer.ts";
export { unpack } from "./compiler/unpack.ts";
export { expectNumbers } from "./io/columns.ts";
export { type Column, type CsvOptions, readColumns, toTable } from "./io/csv.ts";
export { isWord } from "./io/csv-cells.ts";
export { readNpy, writeNpy } from "./io/npy.ts";
export { readNpz } from "./io/npz.ts";
export { isSafetensors, readSafetensors } from "./io/safetensors.ts";
export { fillInputs, UserKernel } from "./program/kernel.ts";
export { openProgram } from "./program/program.ts";
export { sampleInputs } from "./program/sample.ts";
export { buildEngine } from "./runtime/engine.ts";
export { readOptions } from "./runtime/options.ts";
export { readArgument, writeArgument } from "./tensor/argument.ts";
export { bytesOf, copyOf, DTYPES, isFloat, viewOf, zeros } from "./tensor/dtype.ts";
export { converted, parseLists, parseScalar, tableAs } from "./tensor/values.ts";
export { standaloneFiles } from "./tools/standalone.ts";
export { MIN_BATCH_MS, measure, singleRun, type Timing, timeKernel } from "./tools/timing.ts";

/** The tuner is a download of its own, which waits until the first search. */
export const loadTuner = () => import("./tools/tune.ts");
