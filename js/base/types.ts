// The public types of the package.

export type DType = "bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "i64" | "f16" | "bf16" | "f32" | "f64";

/** The typed array that holds each dtype. A `bool` is 0 or 1, and an `f16` or a `bf16` is its bits. */
export interface Arrays {
  bool: Uint8Array;
  u8: Uint8Array;
  i8: Int8Array;
  u16: Uint16Array;
  i16: Int16Array;
  u32: Uint32Array;
  i32: Int32Array;
  i64: BigInt64Array;
  f16: Uint16Array;
  bf16: Uint16Array;
  f32: Float32Array;
  f64: Float64Array;
}

export interface TensorType {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

/** Row-major. Testing `dtype` narrows `data`. */
export type Tensor<D extends DType = DType> = {
  [K in D]: { readonly dtype: K; readonly shape: readonly number[]; readonly data: Arrays[K] };
}[D];

/** A tensor in a kernel's own memory. Where the dtype is not declared, `data.set` takes either kind of number. */
export type View<D extends DType = DType> = DType extends D
  ? Tensor & { readonly data: { set(values: ArrayLike<number> | ArrayLike<bigint>, offset?: number): void } }
  : Tensor<D>;

export type Element = number | bigint | boolean;
type Elements = ArrayLike<Element>;
type Nested = Element | Elements | readonly Nested[];

/** Everything that `program.run` takes as an input. */
export type Input =
  | Nested
  | {
      readonly data: Elements;
      readonly shape: ArrayLike<number>;
      readonly dtype?: string;
      /** In elements, as is `offset`. */
      readonly strides?: ArrayLike<number>;
      readonly stride?: ArrayLike<number>;
      readonly offset?: number;
    }
  | { readonly data: Elements | readonly string[]; readonly dims: readonly number[]; readonly type?: string }
  | { readonly data: Elements; readonly width: number; readonly height: number };

/** The names and dtypes of a program's tensors. Give it to `compile` to have exact types; nothing checks it. */
export interface Signature {
  inputs: Record<string, DType>;
  outputs: Record<string, DType>;
  state?: Record<string, DType>;
}

/** The dtype of each tensor that a kernel can read. */
type Readable<S extends Signature> = S["outputs"] & S["inputs"] & (S extends { state: infer State } ? State : unknown);

export type Sizes = Readonly<Record<string, number>>;

export interface Options {
  sizes?: Sizes | undefined;
  /** `"auto"`: the program's blocks, and automatic for the rest. `"none"`: plain scalar loops. */
  schedule?: "auto" | "none" | undefined;
  /** 1 by default. */
  threads?: number | "auto" | undefined;
  /** The same bits on every machine and for every thread count. */
  strict?: boolean | undefined;
  /** `"interpreter"` is the reference, which evaluates the definitions and ignores schedules. */
  engine?: "wasm" | "interpreter" | undefined;
}

export interface KernelOptions extends Options {
  /** The fixed inputs cannot be read or changed once they have been prepared, which frees memory. */
  freeze?: boolean | undefined;
}

export interface CompileOptions {
  /** `nestling/compiler.wasm`, in place of the copy inside the package's JavaScript. */
  compiler?: string | URL | ArrayBuffer | ArrayBufferView | WebAssembly.Module | undefined;
}

export type ErrorKind =
  "syntax" | "name" | "type" | "shape" | "schedule" | "input" | "runtime" | "limit" | "environment";

/** What errors and warnings hold. */
export interface Diagnostic {
  readonly kind: ErrorKind;
  /** All of the below, as text to show. */
  readonly message: string;
  /** The cause alone, on one line. */
  readonly reason: string;
  readonly hint: string | undefined;
  /** From 1, where the source is at fault. */
  readonly line: number | undefined;
  /** From 1, in code points. */
  readonly column: number | undefined;
  /** That line of the source, with carets under the place. */
  readonly excerpt: string | undefined;
}

export interface Description {
  readonly sizes: Record<string, number>;
  readonly inputs: Record<string, TensorType>;
  /** What is neither an input nor an output. */
  readonly stages: Record<string, TensorType>;
  readonly outputs: Record<string, TensorType>;
  readonly state: Record<string, TensorType>;
}

export interface TuneOptions extends Pick<Options, "sizes" | "threads" | "strict"> {
  /** At most about this long: 5 by default. */
  seconds?: number | undefined;
  /** Called after each candidate. */
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Ends the search, which then gives the best so far. */
  signal?: AbortSignal | undefined;
}

export interface Progress {
  readonly tried: number;
  /** Of the time allowed, from 0 to 1. */
  readonly fraction: number;
  /** One run of the latest candidate. All three times are as they were last measured. */
  readonly ms: number;
  readonly bestMs: number;
  readonly automaticMs: number;
}

export interface Tuned {
  /** The program with its schedule. */
  readonly source: string;
  readonly ms: number;
  readonly automaticMs: number;
  readonly tried: number;
}

export interface Program<S extends Signature = Signature> {
  readonly warnings: readonly Diagnostic[];
  describe(options?: { sizes?: Sizes | undefined }): Description;
  /** Specializes to the inputs' shapes, and copies in and out. It has read the inputs by the time it returns. */
  run(
    inputs?: { readonly [Name in keyof S["inputs"]]: Input },
    options?: Options,
  ): Promise<{ [Name in keyof S["outputs"]]: Tensor<S["outputs"][Name]> }>;
  /** Compiles a kernel, whose memory the caller fills and reads in place. */
  kernel(options?: KernelOptions): Promise<Kernel<S>>;
  /** Searches for a faster schedule by measuring on sample data. Stages that have a block keep it. */
  tune(options?: TuneOptions): Promise<Tuned>;
  /** Frees what `run` has cached. The program and its kernels go on working. */
  dispose(): void;
}

export interface Kernel<S extends Signature = Signature> {
  readonly inputs: { readonly [Name in keyof S["inputs"]]: View<S["inputs"][Name]> };
  readonly outputs: { readonly [Name in keyof S["outputs"]]: View<S["outputs"][Name]> };
  /** What it keeps from one run to the next. After the first run, it can be saved and restored. */
  readonly state: Readonly<Record<string, View>>;
  /** The present value of every size. */
  readonly sizes: Sizes;
  /** The scheduled loop nest. */
  readonly loops: string;
  /** A block for every stage, as source text. */
  readonly schedule: string;
  readonly wasm: Uint8Array<ArrayBuffer>;
  /** How many it really uses. */
  readonly threads: number;
  readonly warnings: readonly Diagnostic[];
  run(): void;
  /** Gives open sizes other values, and compiles nothing. Take `inputs` and `outputs` anew afterwards. */
  resize(sizes: Partial<Sizes>): void;
  /** Call it after writing to a fixed input through a view that was kept from before a run. */
  prepare(): void;
  /** Makes the next run work out the first value of each state again. */
  reset(): void;
  /** A copy of an output, an input or a state, in a new typed array. */
  read<Name extends keyof Readable<S>>(name: Name): Arrays[Readable<S>[Name] & DType];
  /** Copies an output, an input or a state into a typed array of its dtype and length. */
  read<Into extends ArrayBufferView>(name: keyof Readable<S>, into: Into): Into;
  /** Zeroes and frees its memory. Afterwards its members throw. */
  dispose(): void;
}
