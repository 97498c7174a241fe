// What the package needs of the web platform, and JavaScriptCore's shell lacks.

globalThis.URL ??= class {};

globalThis.TextEncoder ??= class {
  encode(text) {
    return Uint8Array.from(unescape(encodeURIComponent(text)), (byte) => byte.charCodeAt(0));
  }
};

globalThis.TextDecoder ??= class {
  decode(bytes = []) {
    return decodeURIComponent(escape(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
  }
};
