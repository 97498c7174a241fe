export { type CsvOptions, readCsv, type Table } from "./io/csv.ts";
export { readNpy, writeNpy } from "./io/npy.ts";
export { readNpz } from "./io/npz.ts";
export { readSafetensors } from "./io/safetensors.ts";
