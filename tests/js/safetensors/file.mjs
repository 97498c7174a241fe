/** A safetensors file with any header, given as an object or as text, and any data. */
export function safetensorsFile(header, data = []) {
  const text = Buffer.from(header.constructor === Object ? JSON.stringify(header) : header);
  const length = Buffer.alloc(8);
  length.writeUInt32LE(text.length);
  return new Uint8Array(Buffer.concat([length, text, Buffer.from(data)]));
}
