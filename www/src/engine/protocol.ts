// What src/inspect reports about a program. Spans count UTF-16 units, as the editor does.

export type Span = readonly [from: number, to: number];
export type Sizes = Record<string, number>;
export type DType = "bool" | "u8" | "i8" | "i16" | "i32" | "i64" | "f16" | "f32" | "f64";

/** A scalar as text, which keeps NaN and all 64 bits of an integer. A float is written as the f64 that it equals. */
export type Value = string;

/** A program to compile. `sizes` replaces those of its text. */
export interface Request {
  source: string;
  sizes: Sizes;
  threads: number;
  /** Changes whenever the data that the user has given does. */
  data: number;
}

export interface Problem {
  severity: "error" | "warning";
  kind: string;
  message: string;
  hint: string | null;
  span: Span | null;
}

export interface Size {
  name: string;
  value: number;
  isFormula: boolean;
}

export interface TensorInfo {
  name: string;
  dtype: DType;
  shape: number[];
  bytes: number;
  role: "input" | "output" | "temporary" | "constant" | "kept";
  span: Span | null;
}

export interface StageInfo {
  name: string;
  span: Span | null;
  axes: string[];
  shape: number[];
  results: string[];
  /** The inputs and stages that its definition reads. */
  reads: string[];
  reducer: string | null;
  isInlined: boolean;
}

export interface Piece {
  text: string;
  role: "written" | "read" | "plain";
}

export interface BufferNode extends TensorInfo {
  type: "buffer";
}

export interface LoopNode {
  type: "loop";
  id: number;
  stage: string;
  name: string;
  /** What statements call it. */
  variable: string;
  /** The most iterations that it takes. */
  extent: number;
  /** Its bounds, unless they are 0 and the extent. */
  range: string | null;
  isReduction: boolean;
  isParallel: boolean;
  /** How many steps are unrolled together. */
  unroll: number | "full" | null;
  /** How many iterations one vector step takes. */
  lanes: number | null;
  spans: Span[];
  body: NestNode[];
}

export interface IfNode {
  type: "if";
  id: number;
  condition: Piece[];
  body: NestNode[];
}

export interface StatementNode {
  type: "statement";
  id: number;
  stage: string;
  purpose: "compute" | "init" | "step" | "merge" | "finish" | "copy";
  pieces: Piece[];
  span: Span | null;
}

export type NestNode = BufferNode | LoopNode | IfNode | StatementNode;

export interface NestView {
  /** What runs once, for fixed inputs and tables. */
  prepare: NestNode[];
  run: NestNode[];
  text: string;
}

export interface Directive {
  name: string;
  text: string;
  span: Span | null;
  reason: string | null;
}

export interface ScheduleBlock {
  stage: string;
  isAutomatic: boolean;
  /** Whether it only inlines a view, as plain loops do too. */
  isView: boolean;
  directives: Directive[];
}

/** What hovering over a span tells. Backticks set off code. */
export interface Note {
  span: Span;
  text: string;
}

export interface Compiled {
  sizes: Size[];
  tensors: TensorInfo[];
  stages: StageInfo[];
  nest: NestView;
  blocks: ScheduleBlock[];
  notes: Note[];
  /** Float operations in one run, unless that depends on the data. */
  flops: number | null;
}

export interface Analysis {
  problems: Problem[];
  /** Known even for some programs that do not compile, so that a bad size can be mended where it was set. */
  sizes: Size[];
  compiled: Compiled | null;
}

export interface Builtin {
  name: string;
  kind: "function" | "reduction" | "directive";
  signature: string;
  help: string;
}

export interface Grid extends TensorInfo {
  /** An inlined stage has cells but no memory. A cache is shown as it is stored, a stage by its own indices. */
  kind: "input" | "stage" | "inlined" | "cache";
  storedShape: number[];
}

export interface Access {
  grid: number;
  /** For each lane that took part: its cell (null for padding), its place in memory (none if inlined), and so on. */
  cells: (number | null)[];
  slots: number[];
  values: Value[];
  lanes: number[];
  isWrite: boolean;
  /** The cells that had been computed before. */
  recomputed: number[];
}

export interface Counts {
  loads: number;
  loadedValues: number;
  stores: number;
  storedValues: number;
  recomputed: number;
  misses: number;
}

/** One statement, done for all the lanes of one step. */
export interface TraceEvent {
  statement: number;
  /** For each loop around it, outermost first: its id, and the first and last value that it takes here. */
  loops: [id: number, first: number, last: number][];
  isVector: boolean;
  thread: number | null;
  accesses: Access[];
  /** The grids whose memory was taken anew just before. */
  allocated: number[];
  /** Totals, this event included. */
  counts: Counts;
}

export interface Trace {
  compiled: Compiled;
  grids: Grid[];
  events: TraceEvent[];
  cacheBytes: number;
  /** Why the events end early, if they do. */
  stopped: string | null;
}

/** A reduction's state, one value for each field. */
export type State = Value[];

export interface FoldStep {
  /** Its place in the run, from 0. */
  rank: number;
  at: number[];
  values: Value[];
  state: State;
  error: number;
  statement: number;
  node: number;
}

export interface Part {
  node: number;
  /** A run takes in elements one by one, a merge joins states, and a folded part hides more of both. */
  kind: "run" | "merge" | "folded";
  label: string;
  colour: number | null;
  /** How many elements its state has seen. */
  elements: number;
  state: State;
  error: number;
  statement: number;
  /** A run's length, and those of its steps that are shown. */
  length: number;
  steps: FoldStep[];
  children: Part[];
}

/** A tensor as a matrix, binned if it is large. */
export interface Operand {
  name: string;
  dtype: DType;
  shape: number[];
  rows: number;
  columns: number;
  /** Its width over its height, before binning. */
  aspect: number;
  /** For each cell: -2 if it fed nothing, else the colour of the run that it fed, or -1 for a run with none. */
  marks: number[];
  values: (Value | null)[] | null;
}

export interface Rounding {
  node: number;
  label: string;
  exact: number;
  kept: number;
}

export interface Counterexample {
  /** The elements, each with the reducer's arguments. */
  left: Value[][];
  right: Value[][];
  isSwapped: boolean;
  folded: Value[];
  merged: Value[];
}

/** What a stage does to the final state of its reduction. */
export interface Finish {
  /** With `{0}`, `{1}` and so on for the fields of the state. */
  formula: string;
  /** The first few elements of other tensors that it reads. */
  reads: { name: string; cell: number[]; dtype: DType; value: Value }[];
}

export interface Fold {
  compiled: Compiled;
  fields: string[];
  fieldTypes: DType[];
  axes: string[];
  root: number | null;
  /** That of the root, or the initial one if the fold saw no element. */
  state: State;
  /** How many elements the axes span, and how many of them the fold took. */
  candidates: number;
  elements: number;
  runs: number;
  lanes: number;
  /** For each result of the stage. `wide` is the plain fold with every float worked in f64. */
  results: { name: string; dtype: DType; value: Value; plain: Value; wide: Value; finish: Finish | null }[];
  operands: Operand[];
  /** Where one run takes every element: its first field on the way, null where that is not finite. */
  course: (number | null)[];
  worst: Rounding | null;
  /** For `argmax` and `argmin`: the best value, how many elements have it, and the first few of their positions. */
  ties: { value: Value; dtype: DType; count: number; positions: number[] } | null;
  counterexample: Counterexample | null;
}

/** How much a program may take once its sizes are reduced. */
export interface Budget {
  /** Elements and steps of reductions, over all stages. */
  work: number;
  /** Of all tensors together. */
  elements: number;
  size: number;
}

/** Which part of a reduction's tree to draw. */
export interface TreeWindow {
  node: number;
  columns: number;
  /** How many steps to show at the start of each run. */
  head: number;
}

/** A run of instructions that has one source. */
export interface Origin {
  /** Offsets into the module. */
  bytes: [from: number, to: number];
  span: Span | null;
  /** The innermost loop around it that is still a loop, by its id in the scheduled nest. */
  within: number | null;
  /** The id of the statement that it belongs to. The control of loops belongs to none. */
  statement: number | null;
}

export interface Lowering {
  passes: { name: string; text: string }[];
  wasm: number[];
  memoryBytes: number;
  origins: Origin[];
}

/** The part of a run that works out one stage that is stored whole. */
export interface Section {
  stage: string;
  /** The other stages that are worked out inside its loops. */
  inside: string[];
}

/** Elements of an output for the interpreter to work out. */
export interface Spots {
  output: string;
  positions: number[];
  /** The elements and steps of reductions that the first position may take, and that all may take together. */
  work: [first: number, all: number];
  /** Moves every float that is about to become a whole number, by this many millionths of its size or of 1. */
  nudge: number;
}
