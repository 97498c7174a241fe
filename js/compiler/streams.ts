// Sorts the bytes of a wasm module into streams, and back. A compressor finds far more to go by in a stream of like
// bytes than in the module itself: the compiler's code packs a sixth smaller this way.
//
//   local.get 3   i32.load 2 16   local.get 4   call 71
//
//   opcodes: 20 28 20 10     after local.get: 3 4     alignments: 2     after i32.load: 16     after call: 71
//
// Both directions take one walk over the code, which depends only on the bytes that it has passed. So they undo each
// other whatever those bytes are, and the walk need not understand all of them, such as those of a float constant.

/** The streams below these hold the immediates of each opcode. */
const OPCODES = 256;
const ALIGNMENTS = 257;
const SIZES = 258;
const LOCALS = 259;
const OTHER_SECTIONS = 260;
const STREAMS = 261;
/** In 32-bit words: the start and the end of the code, and then where each stream starts. */
const HEADER_WORDS = 2 + STREAMS;
const CODE_SECTION = 10;
const BR_TABLE = 0x0e;

/** By opcode, how many variable-length integers follow it. */
const IMMEDIATES = new Uint8Array(256)
  .fill(1, 0x02, 0x05) // block, loop, if
  .fill(1, 0x0c, 0x0e) // br, br_if
  .fill(1, 0x10, 0x11) // call
  .fill(2, 0x11, 0x12) // call_indirect
  .fill(1, 0x20, 0x27) // locals, globals, tables
  .fill(1, 0x28, 0x43) // loads and stores after their alignment, the memory's size, integer constants
  .fill(1, 0xfc, 0xfd); // the prefix of bulk memory and saturating casts

/** `move` takes the module's next byte to or from a stream, and returns it. */
function walk(header: Uint32Array, length: number, move: (stream: number, at: number) => number): void {
  const [codeStart, codeEnd] = header;
  let at = 0;
  function integer(stream: number): number {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80 && at < codeEnd; shift += 7) {
      byte = move(stream, at++);
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }
  while (at < codeStart) move(OTHER_SECTIONS, at++);
  integer(SIZES);
  while (at < codeEnd) {
    const end = Math.min(integer(SIZES) + at, codeEnd);
    for (let left = 2 * integer(LOCALS); left > 0 && at < end; left--) integer(LOCALS);
    while (at < end) {
      const opcode = move(OPCODES, at++);
      if (opcode >= 0x28 && opcode <= 0x3e) integer(ALIGNMENTS);
      let left = opcode === BR_TABLE ? integer(opcode) + 1 : IMMEDIATES[opcode];
      while (left-- > 0 && at < end) integer(opcode);
    }
  }
  while (at < length) move(OTHER_SECTIONS, at++);
}

/** Where the contents of the code section start and end. */
function findCode(module: Uint8Array): [number, number] {
  for (let at = 8; at < module.length; ) {
    const id = module[at++];
    let size = 0;
    for (let shift = 0, isLast = false; !isLast; shift += 7) {
      size |= (module[at] & 0x7f) << shift;
      isLast = !(module[at++] & 0x80);
    }
    if (id === CODE_SECTION) return [at, at + size];
    at += size;
  }
  return [0, 0];
}

/** The header and the streams. `fromStreams` takes them joined. */
export function toStreams(module: Uint8Array): Uint8Array[] {
  const streams = new Uint8Array(4 * HEADER_WORDS + module.length);
  const header = new Uint32Array(streams.buffer, 0, HEADER_WORDS);
  header.set(findCode(module));
  const lengths = new Uint32Array(STREAMS);
  walk(header, module.length, (stream, at) => {
    lengths[stream]++;
    return module[at];
  });
  header[2] = header.byteLength;
  for (let stream = 1; stream < STREAMS; stream++) header[2 + stream] = header[1 + stream] + lengths[stream - 1];
  const next = header.slice(2);
  walk(header, module.length, (stream, at) => (streams[next[stream]++] = module[at]));
  return [header.byteLength, ...next].map((end, at, ends) => streams.subarray(ends[at - 1], end));
}

export function fromStreams(streams: Uint8Array): Uint8Array<ArrayBuffer> {
  const header = new Uint32Array(streams.slice(0, 4 * HEADER_WORDS).buffer);
  const [module, next] = [new Uint8Array(streams.length - header.byteLength), header.slice(2)];
  walk(header, module.length, (stream, at) => (module[at] = streams[next[stream]++]));
  return module;
}
