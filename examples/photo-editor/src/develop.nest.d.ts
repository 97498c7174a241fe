/** The types of a kernel, written by Nestling. The next build replaces this file. */

/** A row-major view of the kernel's own memory. */
export interface Tensor<DType, Shape, Data> {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly data: Data;
}

export interface Kernel {
  readonly inputs: {
    readonly "picture": Tensor<"u8", readonly [number, number, 4], Uint8Array>;
    readonly "radius": Tensor<"f32", readonly [], Float32Array>;
    readonly "amount": Tensor<"f32", readonly [], Float32Array>;
    readonly "threshold": Tensor<"f32", readonly [], Float32Array>;
    readonly "points": Tensor<"f32", readonly [5], Float32Array>;
  };
  readonly outputs: {
    readonly "curve": Tensor<"u8", readonly [256], Uint8Array>;
    readonly "developed": Tensor<"u8", readonly [number, number, 4], Uint8Array>;
  };
  /** What it keeps from one run to the next. After the first run, it can be saved and restored. */
  readonly state: {
  };
  readonly sizes: {
    readonly "H": number;
    readonly "W": number;
    readonly "R": number;
  };
  /** How many it really uses. */
  readonly threads: number;
  /** Why it uses fewer threads than were asked for, if it does. */
  readonly warnings: readonly Warning[];
  /** Reads the inputs and writes the outputs. */
  run(): void;
  /** Gives open sizes other values. Take `inputs` and `outputs` anew afterwards. */
  resize(sizes: { "H"?: number | undefined; "W"?: number | undefined; "R"?: number | undefined }): void;
  /** Call it after writing to a fixed input through a view that was kept from before a run. */
  prepare(): void;
  /** Makes the next run work out the first value of each state again. */
  reset(): void;
}

export interface Warning {
  readonly kind: "environment";
  readonly message: string;
  readonly reason: string;
  readonly hint: string | undefined;
}

/** The type of a `Module` is empty, so by itself it would let any mistaken options pass. */
export type Wasm = string | URL | ArrayBuffer | ArrayBufferView | (WebAssembly.Module & { wasm?: never; sizes?: never; threads?: never });

export interface LoadOptions {
  /** Takes the place of the kernel's own module. */
  wasm?: Wasm | undefined;
  sizes?: Partial<Kernel["sizes"]> | undefined;
  /** 1 by default. */
  threads?: number | "auto" | undefined;
}

/** Makes a kernel on a memory of its own. */
export function load(options?: LoadOptions | Wasm): Promise<Kernel>;
