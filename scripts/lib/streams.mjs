// Sorts the bytes of a wasm module into the streams that js/compiler/streams.ts describes.
import { importPageCode } from "./page-code.mjs";

/** @type {typeof import("../../js/compiler/streams.ts")} */
const format = await importPageCode("../../js/compiler/streams.ts");
const CODE_SECTION = 10;
/** More make the opcodes shorter still, but no smaller once they are compressed. */
const PAIR_COUNT = 56;

/**
 * Gives the opcodes with their most frequent pairs replaced, and the table of those.
 * @param {number[]} opcodes
 */
function joinPairs(opcodes) {
  const used = new Set(opcodes);
  const unused = Array.from({ length: 256 }, (_, byte) => byte).filter((byte) => !used.has(byte));
  const pairs = [];
  const bytes = Uint8Array.from(opcodes);
  let length = bytes.length;
  for (const byte of unused.slice(0, PAIR_COUNT)) {
    const counts = new Uint32Array(1 << 16);
    for (let at = 1; at < length; at++) counts[(bytes[at - 1] << 8) | bytes[at]]++;
    const pair = counts.indexOf(counts.reduce((most, count) => Math.max(most, count)));
    pairs.push(byte, pair >> 8, pair & 0xff);
    let to = 0;
    for (let at = 0; at < length; at++) {
      const isPair = at + 1 < length && ((bytes[at] << 8) | bytes[at + 1]) === pair;
      bytes[to++] = isPair ? byte : bytes[at];
      if (isPair) at++;
    }
    length = to;
  }
  return [[...bytes.subarray(0, length)], pairs];
}

/**
 * The header and the streams. `fromStreams` takes them joined. The module's sizes must be in their shortest form, as
 * wasm-opt and wasm-bindgen write them.
 * @param {Uint8Array} module
 */
export function toStreams(module) {
  /** @type {number[][]} */
  const streams = Array.from({ length: format.STREAMS }, () => []);
  let at = 8;
  /** @param {number} [stream] Without one, the integer is left out. */
  function integer(stream) {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = module[at++];
      if (stream !== undefined) streams[stream].push(byte);
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }
  function instruction() {
    const opcode = module[at++];
    streams[format.OPCODES].push(opcode);
    if (opcode >= format.FIRST_ACCESS && opcode <= format.LAST_ACCESS) integer();
    let left = opcode === format.BR_TABLE ? integer(opcode) + 1 : format.IMMEDIATES[opcode];
    const following = () => module[at + 1 + module.subarray(at).findIndex((byte) => byte < 0x80)];
    for (; left > 0; left--) integer(opcode === format.I32_CONST ? format.CONSTANTS + following() : opcode);
    for (; left < 0; left++) streams[opcode].push(module[at++]);
  }

  while (module[at++] !== CODE_SECTION) at = integer() + at;
  const end = integer() + at;
  integer();
  const start = at;
  while (at < end) {
    const functionEnd = integer() + at;
    for (let left = 2 * integer(format.LOCALS); left > 0; left--) integer(format.LOCALS);
    while (at < functionEnd) instruction();
  }
  [streams[format.OPCODES], streams[format.PAIRS]] = joinPairs(streams[format.OPCODES]);
  streams[format.OTHER_SECTIONS] = [...module.subarray(0, start), ...module.subarray(end)];

  const header = [start, end, module.length, 4 * format.HEADER_WORDS];
  for (const stream of streams.slice(0, -1)) header.push(header[header.length - 1] + stream.length);
  return [new Uint8Array(Uint32Array.from(header).buffer), ...streams.map((stream) => Uint8Array.from(stream))];
}
