// The libraries of bench/package.json take 250 MB, and only `npm run bench` installs them. They are declared without
// types, so that `tsc` gives the same result whether they are installed or not.
declare module "wabt";
declare module "*/ort.wasm.min.mjs";
declare module "*/vendor/jax.js";
declare module "*/vendor/onnx-proto.js";
