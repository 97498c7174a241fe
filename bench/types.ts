// The benchmark's types. Its code is JavaScript with JSDoc, because Node and the browser's tabs both load it unbuilt.

export type Sizes = Record<string, number>;
export type DType = "u8" | "i8" | "i32" | "f32" | "f64";
export type Data = Uint8Array | Int8Array | Uint16Array | Int32Array | Float32Array | Float64Array;
/** The data of each input, by name. */
export type Arrays = Record<string, Data>;

export interface Tensor {
  dtype: DType;
  shape: number[];
  data: Data;
  /** Whether it is a weight, which a library may pack before it is timed. */
  fixed?: boolean;
}

export interface InputDefinition {
  /** Names of sizes and constants, separated by spaces, as in "H W 4". */
  dims: string;
  /** By default `f32`. */
  dtype?: DType;
  /** The values lie from the first bound up to the second. By default [-1, 1). */
  range?: number[] | ((sizes: Sizes) => number[]);
  fixed?: boolean;
}

export interface WorkloadDefinition {
  name: string;
  /** The key of the peers' spellings. By default the name. */
  kind?: string;
  peers?: string[];
  /** The listed sizes. */
  sizes: Sizes;
  /** The sizes that follow from the others. */
  derived?(sizes: Sizes): Sizes;
  inputs: Record<string, InputDefinition>;
  /** The Nestling source after the inputs. It defines `y`. */
  program: string;
  /** The number of elements of the result. */
  outputs(sizes: Sizes): number;
  /** The number of arithmetic operations, for a contraction. */
  operations?(sizes: Sizes): number;
  /** Returns the reference: a function from a flat position of the result to its value in `f64`. */
  expected(arrays: Arrays, sizes: Sizes): (position: number) => number;
  /** The error allowed, relative to the expected magnitude plus `scale`. */
  tolerance?: number;
  /** By default the root mean square of the result. */
  scale?(sizes: Sizes): number;
  /** Returns a function that converts an element of the result before it is compared with `expected`. */
  meaning?(arrays: Arrays, sizes: Sizes): (position: number, value: number) => number;
}

export type Workload = WorkloadDefinition & { group: string; kind: string; peers: string[]; tolerance: number };

/** One way to write a workload with a library. Each is timed, and the library's fastest counts. */
export interface Spelling<Compute, Input = Tensor> {
  compute: Compute;
  /** Replaces or adds inputs, such as a transposed weight. It is not timed. */
  layout?(inputs: Record<string, Tensor>): Record<string, Input>;
  /** Undoes a layout in the result. It is not timed. */
  restore?(data: Data): Data;
}

/** A library's spellings of one workload, by name. One that has nothing but `compute` may be just that function. */
export type Spellings<Compute, Input = Tensor> = Record<string, Compute | Spelling<Compute, Input>>;

export interface Problem {
  workload: Workload;
  sizes: Sizes;
  inputs: Record<string, Tensor>;
}

/** What only Nestling reports about a kernel. */
export interface KernelFacts {
  readyMs: number;
  threadsUsed: number;
  moduleBytes: number;
}

/** A spelling that is ready to run. */
export interface Runnable {
  run(): unknown;
  read(): Data | Promise<Data>;
  dispose(): unknown;
  facts?: KernelFacts;
}

/** A module of contenders/: Nestling, or a peer that it is compared with. */
export interface Contender {
  start(threads: number): unknown;
  spellings(workload: Workload, sizes: Sizes): Spellings<() => unknown>;
  build(spelling: Problem & { compute: unknown }): Runnable | Promise<Runnable>;
  /** Only Nestling has it. */
  timeCompiles?(source: string, sizes: Sizes, repeats: number): Promise<number[]>;
}

export interface Settings {
  variants: string[];
  threads: number[];
  peers: string[];
  rounds: number;
  seed: number;
  /** How long one spelling is sampled in one round. */
  roundMs: number;
  warmUpMs: number;
}

/** What is known of a spelling. Unless it failed, it has the times up to `trialMs`. */
export interface Report extends Partial<KernelFacts> {
  /** The spelling's name. */
  form: string;
  failure?: string;
  firstRunMs?: number;
  nextRunsMs?: number[];
  /** The best time of the warm-up. */
  trialMs?: number;
  /** The median time in each round. Only a spelling that took part in the rounds has this and what follows. */
  rounds?: number[];
  medianMs?: number;
  bestMs?: number;
}

export type Timed = Required<Pick<Report, "firstRunMs" | "rounds" | "medianMs" | "bestMs">>;
export type ContenderReport = Report & { contender: string };

/** One line of the table: a workload at one set of sizes and one thread count. */
export interface Row {
  name: string;
  group: string;
  variant: string;
  threads: number;
  sizes: Sizes;
  spellings: ContenderReport[];
  ours?: ContenderReport & Timed;
  /** The fastest spelling of any peer. */
  peer?: ContenderReport & Timed;
  /** The peer's time over Nestling's. */
  ratio?: number;
  gflops?: number;
  /** Nestling's best rate, as a fraction of the machine's rate of multiply-adds. */
  ofCeiling?: number;
  readyAgainMs?: number;
}

/** Measurements by label. */
export type Figures = Record<string, number>;

export interface Results {
  machine: string;
  versions: Record<string, string>;
  settings: Settings;
  rows: Row[];
  extras: Record<string, Figures>;
  failures: string[];
}

type Harness = typeof import("./page/harness.mjs");

/** A page in which one contender is loaded. */
export interface Tab {
  contender: string;
  page: import("playwright-core").Page;
  /** Calls a function of page/harness.mjs. */
  call<Name extends keyof Harness>(
    name: Name,
    ...args: Parameters<Harness[Name]>
  ): Promise<Awaited<ReturnType<Harness[Name]>>>;
  /** Calls a function of any module of page/. */
  callIn<Result>(module: string, name: string, ...args: unknown[]): Promise<Result>;
  browserIdle(): Promise<void>;
  close(): Promise<void>;
}

export type Browser = Awaited<ReturnType<typeof import("./lib/tabs.mjs").openBrowser>>;

/** A measurement that is not a workload against the peers. */
export type Extra = (browser: Browser, settings: Settings) => Promise<Figures>;
