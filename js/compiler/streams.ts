// Makes a wasm module from streams of like bytes, into which scripts/lib/streams.mjs has sorted it. A compressor finds
// far more to go by in those than in the module itself: the compiler packs a fifth smaller this way.
//
//   local.get 3   i32.load 16   local.get 4   call 71
//
//   opcodes: 20 28 20 10     after local.get: 3 4     after i32.load: 16     after call: 71
//
// The streams leave out the size of each function, which follows from its code, and the alignment of loads and stores,
// which is only a hint and comes back as the natural one. They hold only the instructions that Rust emits by default.

/** The streams below these hold the immediates of each opcode. */
export const OPCODES = 256;
export const LOCALS = 257;
export const OTHER_SECTIONS = 258;
/** What takes an `i32.const` says much about its value, so there is a stream of constants for each next opcode. */
export const CONSTANTS = 259;
export const STREAMS = CONSTANTS + 256;
/** In 32-bit words: where the functions start and end, the length of the module, and then where each stream starts. */
export const HEADER_WORDS = 3 + STREAMS;

export const END = 0x0b;
export const BR_TABLE = 0x0e;
export const I32_CONST = 0x41;
export const FIRST_ACCESS = 0x28;
/** For each load and store, from that opcode on, the logarithm of its width. */
export const ALIGNMENTS = [2, 3, 2, 3, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 2, 3, 2, 3, 0, 1, 0, 1, 2];

/** By opcode, how many variable-length integers follow it, or minus the count of plain bytes. */
export const IMMEDIATES = new Int8Array(256)
  .fill(1, 0x02, 0x05) // block, loop, if
  .fill(1, 0x0c, 0x0f) // branches, or the length of a table of them
  .fill(1, 0x10, 0x11) // call
  .fill(2, 0x11, 0x12) // call_indirect
  .fill(1, 0x20, 0x27) // locals, globals, tables
  .fill(1, 0x28, 0x43) // loads and stores after their alignment, the memory's size, integer constants
  .fill(-4, 0x43, 0x44) // f32.const
  .fill(-8, 0x44, 0x45) // f64.const
  .fill(1, 0xfc, 0xfd); // the prefix of saturating casts and of bulk memory, whose zeros then pass for opcodes

/** `block`, `loop` and `if`, each of which has an `end`. */
export const opensBlock = (opcode: number) => opcode >= 0x02 && opcode <= 0x04;

export function fromStreams(streams: Uint8Array): Uint8Array<ArrayBuffer> {
  const header = new Uint32Array(streams.slice(0, 4 * HEADER_WORDS).buffer);
  const [start, end, length] = header;
  const [module, next] = [new Uint8Array(length), header.slice(3)];
  const others = streams.subarray(next[OTHER_SECTIONS], next[CONSTANTS]);
  module.set(others.subarray(0, start));
  for (let at = start; at < end; ) at = copyFunction(streams, next, module, at);
  module.set(others.subarray(start), end);
  return module;
}

/** Writes the next function at `start`, and gives its end. */
function copyFunction(streams: Uint8Array, next: Uint32Array, module: Uint8Array, start: number): number {
  // Most sizes take two bytes.
  let at = start + 2;
  const copyInteger = (stream: number): number => {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      module[at++] = byte = streams[next[stream]++];
      value |= (byte & 0x7f) << shift;
    }
    return value;
  };
  for (let left = 2 * copyInteger(LOCALS); left > 0; left--) copyInteger(LOCALS);
  for (let depth = 1; depth > 0; ) {
    const opcode = streams[next[OPCODES]++];
    module[at++] = opcode;
    let left = IMMEDIATES[opcode];
    if (opcode === END) depth--;
    else if (opensBlock(opcode)) depth++;
    else if (opcode === BR_TABLE) left = copyInteger(opcode) + 1;
    else if (opcode >= FIRST_ACCESS && opcode < FIRST_ACCESS + ALIGNMENTS.length) {
      module[at++] = ALIGNMENTS[opcode - FIRST_ACCESS];
    }
    for (; left > 0; left--) copyInteger(opcode === I32_CONST ? CONSTANTS + streams[next[OPCODES]] : opcode);
    for (; left < 0; left++) module[at++] = streams[next[opcode]++];
  }
  const size = at - start - 2;
  const width = Math.ceil((32 - Math.clz32(size)) / 7);
  if (width !== 2) module.copyWithin(start + width, start + 2, at);
  for (let i = 0; i < width; i++) module[start + i] = ((size >> (7 * i)) & 0x7f) | (i + 1 < width ? 0x80 : 0);
  return start + width + size;
}
