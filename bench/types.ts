// The benchmark's types. Its code is JavaScript with JSDoc, because Node and the browser's tabs both load it unbuilt.

export type Sizes = Record<string, number>;
export type DType = "u8" | "i8" | "i32" | "f16" | "f32" | "f64";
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
  /** Names of sizes and constants, separated by spaces, as in "H W 4". A 0-d input has none. */
  dims: string;
  /** By default `f32`. */
  dtype?: DType;
  /** The values lie from the first bound up to the second. By default [-1, 1), or all that a byte holds. */
  range?: number[] | ((sizes: Sizes) => number[]);
  /** What is added to each element of a matrix's diagonal. */
  diagonal?(sizes: Sizes): number;
  /** What is added to the byte at a flat position, up to 255. */
  plus?(position: number, sizes: Sizes): number;
  fixed?: boolean;
}

export interface WorkloadDefinition {
  name: string;
  /** The key of the peers' spellings. By default the name. */
  kind?: string;
  peers?: string[];
  /** The listed sizes. */
  sizes: Sizes;
  /** The sizes that are open, with their defaults. */
  open?: Sizes;
  /** The sizes that follow from the others. */
  derived?(sizes: Sizes): Sizes;
  inputs: Record<string, InputDefinition>;
  /** The Nestling source after the inputs. The result is the elements of its outputs, one after another. */
  program: string;
  /** Whether `program` is a whole file, with its own sizes and inputs. */
  declaresInputs?: boolean;
  /** The dtype of the result, which C needs to know. By default `f32`. */
  dtype?: DType;
  /** The number of elements of the result. */
  outputs(sizes: Sizes): number;
  /** The number of arithmetic operations, for a contraction. */
  operations?(sizes: Sizes): number;
  /**
   * Returns the reference: a function from a flat position of the result to its value in `f64`. Without it, the result
   * of the workload's C is the reference.
   */
  expected?(arrays: Arrays, sizes: Sizes): (position: number) => number;
  /** The error allowed, relative to the expected magnitude plus `scale`. */
  tolerance?: number;
  /** An error that is allowed besides, for a result that is rounded to whole numbers. */
  slack?: number;
  /** By default the root mean square of the result. */
  scale?(sizes: Sizes): number;
  /** Returns a function that converts an element of the result before it is compared with `expected`. */
  meaning?(arrays: Arrays, sizes: Sizes): (position: number, value: number) => number;
}

export type Workload = WorkloadDefinition &
  Required<Pick<WorkloadDefinition, "kind" | "peers" | "dtype" | "tolerance" | "slack">> & { group: string };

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

/** A schedule that the compiler's search has considered, with the cost model's estimate in cycles. */
export interface Candidate {
  schedule: string;
  cost: number;
}

/** A spelling that is ready to run. */
export interface Runnable {
  run(): unknown;
  read(): Data | Promise<Data>;
  dispose(): unknown;
  facts?: KernelFacts;
  candidate?: Candidate;
}

/** A module of contenders/: Nestling, or a peer that it is compared with. */
export interface Contender {
  /** Whether all its spellings take part in the rounds, and not only those that may be the fastest. */
  timesAllSpellings?: boolean;
  start(threads: number): unknown;
  spellings(workload: Workload, sizes: Sizes): Spellings<() => unknown>;
  build(spelling: Problem & { compute: unknown }): Runnable | Promise<Runnable>;
  /** Only Nestling has it. */
  timeCompiles?(source: string, sizes: Sizes, repeats: number): Promise<number[]>;
}

export interface Settings {
  engines: string[];
  variants: string[];
  threads: number[];
  /** Whether all rows are measured on several threads, and not only the heavy ones at their listed sizes. */
  threadsEverywhere: boolean;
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
  candidate?: Candidate;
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

/** One line of the table: a workload in one engine, at one set of sizes and one thread count. */
export interface Row {
  engine: string;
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
  /** The same between the best samples of the whole race. */
  bestRatio?: number;
  gflops?: number;
  /** Nestling's best rate, as a fraction of the machine's rate of multiply-adds. */
  ofCeiling?: number;
}

/** Measurements by label. */
export type Figures = Record<string, number>;

/** What has been found for one workload of a survey, or for one pair. */
export interface Finding {
  workload: string;
  figures: Figures;
  spellings?: Report[];
}

/** The outcome of an extra, a row of pairs or a survey in one engine. */
export interface ExtraResult {
  name: string;
  engine: string;
  figures: Figures;
  findings?: Finding[];
}

export interface Results {
  machine: string;
  versions: Record<string, string>;
  settings: Settings;
  rows: Row[];
  extras: ExtraResult[];
  failures: string[];
}

/** A global scope in a process of its own: a page of a browser, or a Node process. */
export interface Realm {
  /** Calls a function of any module of page/. */
  callIn<Result>(module: string, name: string, ...args: unknown[]): Promise<Result>;
  close(): Promise<unknown>;
  /** Only Chromium has it. */
  page?: import("playwright-core").Page;
}

/** What a module of engines/ gives. */
export interface Driver {
  /** The engine's name and version. */
  title: string;
  openRealm(): Promise<Realm>;
  /** The processor time that all realms have used, if the engine tells it. */
  cpuMs?(): Promise<number>;
  /** Opens a path of the checkout. Only Chromium has it. */
  openPage?(
    path: string,
    options?: import("playwright-core").BrowserContextOptions,
  ): Promise<import("playwright-core").Page>;
  close(): Promise<unknown>;
}

type Harness = typeof import("./page/harness.mjs");

/** A realm in which one contender is loaded. */
export interface Tab extends Realm {
  contender: string;
  /** Calls a function of page/harness.mjs. */
  call<Name extends keyof Harness>(
    name: Name,
    ...args: Parameters<Harness[Name]>
  ): Promise<Awaited<ReturnType<Harness[Name]>>>;
  engineIdle(): Promise<void>;
}

/** A tab, with what it runs in a race. */
export interface Entry {
  tab: Tab;
  workload: Workload;
  sizes: Sizes;
}

export type Engine = Awaited<ReturnType<typeof import("./lib/tabs.mjs").openEngine>>;

/** A measurement that is not a workload against the peers. */
export type Extra = (engine: Engine, settings: Settings) => Promise<Figures>;

/** An extra that is taken on each of many workloads, and then summed up. */
export interface Survey {
  measure(engine: Engine, workload: Workload, settings: Settings): Promise<Omit<Finding, "workload">>;
  summarize(findings: Finding[]): Figures;
}
