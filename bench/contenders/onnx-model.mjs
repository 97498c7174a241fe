// Writes an ONNX model from a function that calls operators.
import { importFile } from "../page/host.mjs";

/** @import { Tensor } from "../types.ts" */

/** @typedef {Tensor | { dtype: "i64", shape: number[], data: BigInt64Array }} Constant */
/** @typedef {string | Tensor | number | number[]} Operand A value's name, a tensor, an f32 or a list of i64. */
/** @typedef {number | number[] | string} Attribute */
/** @typedef {(type: string, operands: Operand[], attributes?: Record<string, Attribute>) => string} Op */
/** @typedef {(op: Op, names: Record<string, string>) => string} Compute */

const { default: onnxProto } = await importFile("bench/out/vendor/onnx-proto.js");
const { ModelProto, TensorProto, AttributeProto } = onnxProto.onnx;
const { UINT8, INT8, INT32, INT64, FLOAT16, FLOAT, DOUBLE } = TensorProto.DataType;
/** @type {Record<string, number>} */
const ELEMENTS = { u8: UINT8, i8: INT8, i32: INT32, i64: INT64, f16: FLOAT16, f32: FLOAT, f64: DOUBLE };
const Kind = AttributeProto.AttributeType;

/** @param {[string, Attribute]} entry */
function attribute([name, value]) {
  if (Array.isArray(value)) return { name, type: Kind.INTS, ints: value };
  if (name === "to") return { name, type: Kind.INT, i: ELEMENTS[value] };
  if (typeof value === "string") return { name, type: Kind.STRING, s: new TextEncoder().encode(value) };
  return Number.isInteger(value) ? { name, type: Kind.INT, i: value } : { name, type: Kind.FLOAT, f: value };
}

/**
 * @param {Exclude<Operand, string>} operand
 * @returns {Constant}
 */
function asTensor(operand) {
  if (Array.isArray(operand))
    return { dtype: "i64", shape: [operand.length], data: BigInt64Array.from(operand, BigInt) };
  return typeof operand === "number" ? { dtype: "f32", shape: [], data: Float32Array.of(operand) } : operand;
}

/**
 * `compute(op, names)` calls `op(type, operands, attributes)`; a type that starts with "ms." is one of ONNX
 * Runtime's own, and the attribute `to` of a `Cast` is a dtype. An operand that is left out is "". The model's outputs
 * are `y`, the result, and `probe`, its first element.
 * @param {Record<string, Tensor>} inputs
 * @param {Compute} compute
 */
export function encodeModel(inputs, compute) {
  /** @type {{ name: string } & Record<"node" | "initializer" | "input" | "output", Record<string, unknown>[]>} */
  const graph = { name: "workload", node: [], initializer: [], input: [], output: [{ name: "y" }, { name: "probe" }] };
  /** @type {(name: string, tensor: Constant) => string} */
  const store = (name, { dtype, shape, data }) => {
    const rawData = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    graph.initializer.push({ name, dims: shape, dataType: ELEMENTS[dtype], rawData });
    return name;
  };
  /** @type {Op} */
  const op = (type, operands, attributes = {}) => {
    /** @param {Operand} operand */
    const named = (operand) =>
      typeof operand === "string" ? operand : store(`c${graph.initializer.length}`, asTensor(operand));
    const name = `n${graph.node.length}`;
    graph.node.push({
      opType: type.replace("ms.", ""),
      domain: type.startsWith("ms.") ? "com.microsoft" : "",
      input: operands.map(named),
      output: [name],
      attribute: Object.entries(attributes).map(attribute),
    });
    return name;
  };

  // An initializer that is also a graph input stays in the runtime's memory, but is never folded or packed.
  /** @type {Record<string, string>} */
  const names = {};
  for (const [name, tensor] of Object.entries(inputs)) {
    names[name] = store(name, tensor);
    const shape = { dim: tensor.shape.map((dimValue) => ({ dimValue })) };
    if (!tensor.fixed) graph.input.push({ name, type: { tensorType: { elemType: ELEMENTS[tensor.dtype], shape } } });
  }
  compute(op, names);
  graph.node[graph.node.length - 1].output = ["y"];
  op("GatherND", ["y", op("Mul", [op("Shape", ["y"]), [0]])]);
  graph.node[graph.node.length - 1].output = ["probe"];

  const opsetImport = [
    { domain: "", version: 20 },
    { domain: "com.microsoft", version: 1 },
  ];
  return ModelProto.encode({ irVersion: 9, opsetImport, graph }).finish();
}
