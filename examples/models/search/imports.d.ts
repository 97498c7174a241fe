/// <reference types="vite/client" />

// The plugin would write exact types beside each program, but only once the page has been built.
declare module "*/minilm.nest" {
  export function load(): Promise<import("nestling").Kernel>;
}
declare module "*/nearest.nest" {
  type Tensors = { inputs: { table: "f32"; query: "f32" }; outputs: { scores: "f32"; rows: "i32" } };
  export function load(): Promise<import("nestling").Kernel<Tensors>>;
}
