// Writes a tree of litert-operators.mjs as a .tflite file, which is a FlatBuffer. A table is written as the list of
// its fields, in the order of LiteRT's schema.fbs.
import { importFile } from "../page/host.mjs";

/** @import { Data, Tensor } from "../types.ts" */
/** @import { Operation, Value } from "./litert-operators.mjs" */

/** @typedef {{ offset: number }} Written A table, vector or string that is already in the buffer. */
/** @typedef {number | { byte: number } | Written | undefined} Field A bare number has 32 bits. */

const { Builder } = await importFile("bench/out/vendor/flatbuffers.js");

const SCHEMA_VERSION = 3;
const [FLOAT32, INT32] = [{ byte: 0 }, { byte: 2 }];
const DATA_ALIGNMENT = 16;
/** An operator's code is also written in an older field of one byte, where this stands for all larger ones. */
const MAX_BYTE_CODE = 127;

class Writer {
  #builder = new Builder();

  /** @param {Field[]} fields */
  table(fields) {
    this.#builder.startObject(fields.length);
    for (const [slot, field] of fields.entries()) {
      if (field === undefined) continue;
      // With `null` as its default, a field is always written.
      if (typeof field === "number") this.#builder.addFieldInt32(slot, field, null);
      else if ("byte" in field) this.#builder.addFieldInt8(slot, field.byte, null);
      else this.#builder.addFieldOffset(slot, field.offset, null);
    }
    return { offset: this.#builder.endObject() };
  }

  /** @param {(number | Written)[]} elements */
  vector(elements) {
    this.#builder.startVector(4, elements.length, 4);
    for (const element of elements.toReversed()) {
      if (typeof element === "number") this.#builder.addInt32(element);
      else this.#builder.addOffset(element.offset);
    }
    return { offset: this.#builder.endVector() };
  }

  /** @param {string} text */
  string(text) {
    return { offset: this.#builder.createString(text) };
  }

  /** @param {Data} data */
  bytes({ buffer, byteOffset, byteLength }) {
    this.#builder.prep(DATA_ALIGNMENT, byteLength);
    return { offset: this.#builder.createByteVector(new Uint8Array(buffer, byteOffset, byteLength)) };
  }

  /**
   * @param {Written} root
   * @returns {Uint8Array}
   */
  finish(root) {
    this.#builder.finish(root.offset, "TFL3");
    return this.#builder.asUint8Array().slice();
  }
}

/**
 * Each value once, after its operands.
 * @param {Value} value
 * @returns {Value[]}
 */
const inOrder = (value) => [...new Set([...("operands" in value ? value.operands.flatMap(inOrder) : []), value])];

/**
 * Gives the file, and the tensors that a run takes. Fixed tensors are stored in the file.
 * @param {Value} result
 */
export function encodeModel(result) {
  const values = inOrder(result);
  const operations = /** @type {Operation[]} */ (values.filter((value) => "operands" in value));
  const leaves = /** @type {Tensor[]} */ (values.filter((value) => "data" in value));
  const [weights, inputs] = [leaves.filter(({ fixed }) => fixed), leaves.filter(({ fixed }) => !fixed)];
  const writer = new Writer();
  /** @param {Value[]} some */
  const indices = (some) => writer.vector(some.map((value) => values.indexOf(value)));

  // Buffer 0 is empty, and belongs to every tensor that is not a weight.
  const buffers = [writer.table([]), ...weights.map(({ data }) => writer.table([writer.bytes(data)]))];
  const tensors = values.map((value, i) => {
    const type = "dtype" in value && value.dtype === "i32" ? INT32 : FLOAT32;
    const buffer = "data" in value ? weights.indexOf(value) + 1 : 0;
    return writer.table([writer.vector(value.shape), type, buffer, writer.string(`value ${i}`)]);
  });
  const codes = operations.map(({ code }) =>
    writer.table([{ byte: Math.min(code, MAX_BYTE_CODE) }, undefined, 1, code]),
  );
  const operators = operations.map((operation, i) => {
    const { operands, options } = operation;
    const optionFields = options ? [{ byte: options.type }, writer.table(options.fields)] : [];
    return writer.table([i, indices(operands), indices([operation]), ...optionFields]);
  });
  const graph = writer.table([writer.vector(tensors), indices(inputs), indices([result]), writer.vector(operators)]);
  const model = [SCHEMA_VERSION, writer.vector(codes), writer.vector([graph]), undefined, writer.vector(buffers)];
  return { file: writer.finish(writer.table(model)), inputs };
}
