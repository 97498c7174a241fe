// Makes a wasm module from streams of like bytes, into which scripts/lib/streams.mjs has sorted it. A compressor finds
// far more to go by in those than in the module itself: the compiler packs a quarter smaller this way.
//
//   local.get 3   i32.load 16   local.get 4   call 71
//
//   opcodes: 20 28 20 10     after local.get: 3 4     after i32.load: 16     after call: 71
//
// Among the opcodes, bytes that the module has no use for stand for the most frequent pairs, and for pairs of pairs.
//
// The streams leave out the size of each function, which follows from its code, and the alignment of loads and stores,
// which is only a hint and comes back as the natural one. They hold only the instructions that Rust emits by default.

/** The streams below these hold the immediates of each opcode. */
export const OPCODES = 256;
/** For each pair, its byte and the two that it stands for. */
export const PAIRS = 257;
export const LOCALS = 258;
export const OTHER_SECTIONS = 259;
/** What takes an `i32.const` says much about its value, so there is a stream of constants for each next opcode. */
export const CONSTANTS = 260;
export const STREAMS = CONSTANTS + 256;
/** In 32-bit words: where the functions start and end, the length of the module, and then where each stream starts. */
export const HEADER_WORDS = 3 + STREAMS;

/** Those from `block` to `if` each have an `end`. */
const BLOCK = 0x02;
const IF = 0x04;
const END = 0x0b;
export const BR_TABLE = 0x0e;
export const I32_CONST = 0x41;
export const FIRST_ACCESS = 0x28;
export const LAST_ACCESS = 0x3e;
/** For each of those loads and stores, the logarithm of its width. */
const ALIGNMENTS = Uint8Array.of(2, 3, 2, 3, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 2, 3, 2, 3, 0, 1, 0, 1, 2);

/** By opcode, how many variable-length integers follow it, or minus the count of plain bytes. */
export const IMMEDIATES = new Int8Array(256)
  .fill(1, 0x02, 0x05) // block, loop, if
  .fill(1, 0x0c, 0x0e) // br, br_if
  .fill(1, 0x10, 0x11) // call
  .fill(2, 0x11, 0x12) // call_indirect
  .fill(1, 0x20, 0x27) // locals, globals, tables
  .fill(1, 0x28, 0x43) // loads and stores after their alignment, the memory's size, integer constants
  .fill(-4, 0x43, 0x44) // f32.const
  .fill(-8, 0x44, 0x45) // f64.const
  .fill(1, 0xfc, 0xfd); // the prefix of saturating casts and of bulk memory, whose zeros then pass for opcodes

function expandPairs(packed: Uint8Array, pairs: Uint8Array, room: number): Uint8Array {
  const [firsts, seconds] = [new Int16Array(256).fill(-1), new Uint8Array(256)];
  for (let i = 0; i < pairs.length; i += 3) [firsts[pairs[i]], seconds[pairs[i]]] = [pairs[i + 1], pairs[i + 2]];
  const [opcodes, waiting] = [new Uint8Array(room), new Uint8Array(256)];
  for (let from = 0, to = 0, count = 0; count > 0 || from < packed.length; ) {
    let byte = count > 0 ? waiting[--count] : packed[from++];
    for (; firsts[byte] >= 0; byte = firsts[byte]) waiting[count++] = seconds[byte];
    opcodes[to++] = byte;
  }
  return opcodes;
}

/** Runs once, in a page that is waiting for it, so it is written to be fast before the engine has optimized it. */
class Unsorter {
  readonly module: Uint8Array<ArrayBuffer>;
  readonly #streams: Uint8Array;
  /** By stream, where its next byte is. */
  readonly #next: Int32Array;
  readonly #opcodes: Uint8Array;
  #opcodesRead = 0;

  constructor(streams: Uint8Array, next: Int32Array, length: number) {
    const stream = (number: number) => streams.subarray(next[number], next[number + 1]);
    this.module = new Uint8Array(length);
    this.#streams = streams;
    this.#next = next;
    this.#opcodes = expandPairs(stream(OPCODES), stream(PAIRS), length);
  }

  /** Writes the next function at `start`, and gives its end. */
  writeFunction(start: number): number {
    // Most sizes take two bytes.
    const end = this.#writeCode(this.#writeList(LOCALS, start + 2, 2, 0));
    const size = end - start - 2;
    const width = Math.ceil((32 - Math.clz32(size)) / 7);
    if (width !== 2) this.module.copyWithin(start + width, start + 2, end);
    for (let i = 0; i < width; i++) this.module[start + i] = ((size >> (7 * i)) & 0x7f) | (i + 1 < width ? 0x80 : 0);
    return start + width + size;
  }

  /** Writes a count, that many items of `fields` integers, and `more` integers. */
  #writeList(stream: number, start: number, fields: number, more: number): number {
    let at = start;
    let count = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      this.module[at++] = byte = this.#streams[this.#next[stream]++];
      count |= (byte & 0x7f) << shift;
    }
    for (let left = count * fields + more; left > 0; at++) {
      this.module[at] = this.#streams[this.#next[stream]++];
      if (this.module[at] < 0x80) left--;
    }
    return at;
  }

  #writeCode(start: number): number {
    const [module, streams, next, opcodes] = [this.module, this.#streams, this.#next, this.#opcodes];
    let at = start;
    let read = this.#opcodesRead;
    for (let depth = 1; depth > 0; ) {
      const opcode = opcodes[read++];
      module[at++] = opcode;
      let left = IMMEDIATES[opcode];
      if (opcode > BR_TABLE) {
        if (opcode >= FIRST_ACCESS && opcode <= LAST_ACCESS) module[at++] = ALIGNMENTS[opcode - FIRST_ACCESS];
      } else if (opcode === END) depth--;
      else if (opcode >= BLOCK && opcode <= IF) depth++;
      else if (opcode === BR_TABLE) at = this.#writeList(opcode, at, 1, 1);
      if (left === 0) continue;
      const stream = opcode === I32_CONST ? CONSTANTS + opcodes[read] : opcode;
      let from = next[stream];
      for (; left < 0; left++) module[at++] = streams[from++];
      while (left > 0) {
        const byte = streams[from++];
        module[at++] = byte;
        if (byte < 0x80) left--;
      }
      next[stream] = from;
    }
    this.#opcodesRead = read;
    return at;
  }
}

export function fromStreams(streams: Uint8Array): Uint8Array<ArrayBuffer> {
  const header = new Int32Array(streams.slice(0, 4 * HEADER_WORDS).buffer);
  const [[start, end, length], next] = [header, header.slice(3)];
  const others = streams.subarray(next[OTHER_SECTIONS], next[CONSTANTS]);
  const unsorter = new Unsorter(streams, next, length);
  unsorter.module.set(others.subarray(0, start));
  for (let at = start; at < end; ) at = unsorter.writeFunction(at);
  unsorter.module.set(others.subarray(start), end);
  return unsorter.module;
}
