// Generated from the Rust types in src/inspect. Do not edit it: change those, and run
// `UPDATE_EXPECT=1 cargo test --all-features --lib typescript`.
// biome-ignore-all format: it is generated

/**
 * One load or store of a statement, with an entry for each lane that took part.
 */
export type Access = { grid: number,
/**
 * Positions in the grid. Padding has none.
 */
cells: Array<number | null>,
/**
 * Positions in memory. An inlined stage has none.
 */
slots: Array<number>, values: Array<ScalarText>, lanes: Array<number>, isWrite: boolean,
/**
 * The cells that had been computed before.
 */
recomputed: Array<number>, };

export type Analysis = { problems: Array<Problem>,
/**
 * These are known even for some programs that do not compile, so that a bad size can be corrected where it was
 * set.
 */
sizes: Array<Size>, compiled: Compiled | null, };

/**
 * How large a program may be once its sizes are reduced.
 */
export type Budget = {
/**
 * The elements and reduction steps of all stages together.
 */
work: number,
/**
 * The elements of all tensors together.
 */
elements: number,
/**
 * The value of any one size.
 */
size: number, };

/**
 * A name that the editor can complete.
 */
export type Builtin = { name: string, kind: BuiltinKind, signature: string, help: string, };

export type BuiltinKind = "function" | "reduction" | "directive";

export type Compiled = { sizes: Array<Size>, tensors: Array<TensorInfo>, stages: Array<StageInfo>, nest: NestView, blocks: Array<ScheduleBlock>, notes: Array<Note>,
/**
 * The float operations of one run, unless their number depends on the data.
 */
flops: number | null, };

/**
 * Reducing `left` and then `right` in order gives one result, and merging their two states gives another.
 */
export type Counterexample = {
/**
 * The elements, each as the reducer's arguments.
 */
left: Array<Array<ScalarText>>, right: Array<Array<ScalarText>>,
/**
 * Whether the results differ when the left state is merged into the right one, instead of the right into the left.
 */
isSwapped: boolean,
/**
 * The result of reducing in order.
 */
sequential: Array<ScalarText>,
/**
 * The result of merging the two states.
 */
merged: Array<ScalarText>, };

export type Counts = { loads: number, loadedValues: number, stores: number, storedValues: number, recomputed: number, };

export type DType = "bool" | "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "i64" | "f16" | "bf16" | "f32" | "f64";

export type Directive = { name: string, text: string, span: Span | null,
/**
 * Why the automatic schedule chose it.
 */
reason: string | null, };

/**
 * What a stage does to the final state of its reduction.
 */
export type Finish = {
/**
 * The expression, with `{0}`, `{1}` and so on for the fields of the state.
 */
formula: string,
/**
 * The first few elements of other tensors that it reads.
 */
reads: Array<FinishRead>, };

export type FinishRead = { name: string, cell: Array<number>, dtype: DType, value: ScalarText, };

/**
 * A buffer as the page draws it. A stage is drawn by its declared indices, and a cache as it is stored.
 */
export type Grid = { kind: GridKind,
/**
 * The shape of its memory, which is smaller than `shape` if only a window of it is stored.
 */
storedShape: Array<number>, name: string, dtype: DType, shape: Array<number>,
/**
 * The extents as formulas, if any depends on an open size.
 */
formulas: Array<string> | null, bytes: number, role: TensorRole, span: Span | null, };

export type GridKind = "input" | "stage" | "inlined" | "cache" | "variable";

export type LoopInfo = { id: number, stage: string,
/**
 * The name by which directives refer to it.
 */
name: string,
/**
 * The name of its variable in statements.
 */
variable: string,
/**
 * Its largest trip count.
 */
extent: number,
/**
 * Its bounds, unless they are 0 and `extent`.
 */
range: string | null,
/**
 * What is tested before each pass of a `for` with a `while`.
 */
condition: Array<Piece> | null,
/**
 * Whether it is a `for` of the program, and no loop of a stage.
 */
isWritten: boolean, isReduction: boolean, isParallel: boolean,
/**
 * How many iterations, or vector steps, are unrolled together.
 */
unroll: Unrolling | null,
/**
 * How many iterations one vector step covers.
 */
lanes: number | null,
/**
 * The parts of the source that made or changed it.
 */
spans: Array<Span>, body: Array<NestNode>, };

export type Lowering = {
/**
 * The printed nest after each pass.
 */
passes: Array<Pass>, wasm: Array<number>, memoryBytes: number, origins: Array<Origin>, };

/**
 * Other reports refer to a loop, a condition or a statement by its `id`.
 */
export type NestNode = { "type": "buffer" } & TensorInfo | { "type": "loop" } & LoopInfo | { "type": "if", id: number, condition: Array<Piece>, body: Array<NestNode>, } | { "type": "swap", id: number, buffers: [string, string], } | { "type": "statement", id: number, stage: string, purpose: StatementPurpose, pieces: Array<Piece>, span: Span | null, };

export type NestView = {
/**
 * What runs only once, for fixed inputs and tables.
 */
prepare: Array<NestNode>, run: Array<NestNode>,
/**
 * The whole nest, printed.
 */
text: string, };

/**
 * The text to show when the pointer is over a span. Backticks mark code.
 */
export type Note = { span: Span, text: string, };

/**
 * A tensor that a reduction reads, laid out as a matrix. In a large one, each cell is a bin of several elements.
 */
export type Operand = { name: string, dtype: DType, shape: Array<number>, rows: number, columns: number,
/**
 * Its width over its height, before binning.
 */
aspect: number,
/**
 * For each cell: the colour of the run that read it, -1 if that has no single colour, or -2 if no run read it.
 */
marks: Array<number>,
/**
 * The value of each cell, if the tensor is small enough. An element that was never computed has none.
 */
values: Array<ScalarText | null> | null, };

/**
 * Consecutive instructions that have the same source.
 */
export type Origin = {
/**
 * Their start and end, as offsets into the module.
 */
bytes: [number, number], span: Span | null,
/**
 * The id in the scheduled nest of the innermost loop around them that is still a loop in the module.
 */
within: number | null,
/**
 * The id of their statement. Instructions that control a loop belong to none.
 */
statement: number | null, };

/**
 * A run takes elements one by one, a merge combines states, and a collapsed part hides more of both.
 */
export type PartKind = "run" | "merge" | "collapsed";

export type Pass = { name: string, text: string, };

/**
 * A piece of a printed statement or condition, which the page colours by its role.
 */
export type Piece = { text: string, role: PieceRole, };

export type PieceRole = "plain" | "read" | "written";

export type Problem = { severity: Severity, kind: string, message: string, hint: string | null, span: Span | null, };

/**
 * A program to compile.
 */
export type ProgramRequest = { source: string,
/**
 * These replace the sizes that the source gives.
 */
sizes: Record<string, number>, threads: number, };

/**
 * A summary of how one element of a reduction was computed.
 */
export type ReductionReport = { compiled: Compiled,
/**
 * The names of the fields of the reducer's state.
 */
fields: Array<string>, fieldTypes: Array<DType>,
/**
 * The names of the reduced indices.
 */
axes: Array<string>,
/**
 * The pass that is followed: the counter of each `for` around the stage, with its value.
 */
pass: Array<[string, number]>,
/**
 * The node of the final state, unless the reduction took no element.
 */
root: number | null,
/**
 * The final state, which is the initial one if the reduction took no element.
 */
state: Array<ScalarText>,
/**
 * How many elements the reduced axes span.
 */
candidates: number,
/**
 * How many of them the reduction took. `where=` leaves out the others.
 */
elements: number,
/**
 * How many runs start from the initial state.
 */
runs: number,
/**
 * How many vector lanes the runs are spread over, or 0.
 */
lanes: number,
/**
 * One for each result of the stage.
 */
results: Array<ReductionResult>, operands: Array<Operand>,
/**
 * If a single run takes every element: evenly spaced samples of its state's first field, or null where not finite.
 */
trajectory: Array<number | null>, worst: Rounding | null, ties: Ties | null, counterexample: Counterexample | null, };

export type ReductionResult = { name: string, dtype: DType,
/**
 * What the nest stored.
 */
value: ScalarText,
/**
 * What plain loops give, which take the elements in order.
 */
plain: ScalarText,
/**
 * What plain loops give with every float computed in `f64`.
 */
wide: ScalarText, finish: Finish | null, };

/**
 * One step of a run, which takes in one element.
 */
export type ReductionStep = { node: number,
/**
 * Its number in the run, from 0.
 */
rank: number,
/**
 * The element's subscripts in the reduced axes.
 */
at: Array<number>,
/**
 * The reducer's arguments.
 */
values: Array<ScalarText>, state: Array<ScalarText>, error: number, statement: number, };

/**
 * The step or merge with the largest rounding error.
 */
export type Rounding = { node: number, label: string,
/**
 * Its result in `f64`.
 */
exact: number,
/**
 * Its result in the state's dtype.
 */
rounded: number, };

/**
 * A scalar as text, since JSON has neither NaN nor 64-bit integers. A float is written as the `f64` that it equals.
 */
export type ScalarText = string;

/**
 * The directives of one stage.
 */
export type ScheduleBlock = { stage: string, isAutomatic: boolean,
/**
 * Whether it only inlines a view, such as a transpose, which happens under plain loops too.
 */
isView: boolean, directives: Array<Directive>,
/**
 * The loops that the automatic schedule rated second, and why they lost.
 */
runnerUp: string | null, };

/**
 * The part of a run that computes one stage that is stored whole.
 */
export type Section = { stage: string,
/**
 * The other stages that are computed inside its loops.
 */
inside: Array<string>, };

export type Severity = "error" | "warning";

export type Size = { name: string, value: number,
/**
 * Whether it is computed from other sizes, and so cannot be set.
 */
isFormula: boolean, };

/**
 * A range of the source in UTF-16 code units, which is how the editor counts.
 */
export type Span = readonly [from: number, to: number];

/**
 * Elements of an output for the interpreter to compute.
 */
export type SpotCheck = { output: string,
/**
 * Row-major positions in the output.
 */
positions: Array<number>,
/**
 * The most elements and reduction steps that the first position may take, and that all may take together.
 */
work: [number, number],
/**
 * Every float `x` that is about to become a whole number is moved by this many millionths of `max(abs(x), 1)`.
 */
perturbation: number, };

export type StageInfo = { name: string, span: Span | null, axes: Array<string>, shape: Array<number>, results: Array<string>,
/**
 * The inputs and stages that its definition reads.
 */
reads: Array<string>, reducer: string | null, isInlined: boolean, };

export type StatementPurpose = "compute" | "init" | "step" | "merge" | "finish" | "copy";

export type TensorInfo = { name: string, dtype: DType, shape: Array<number>,
/**
 * The extents as formulas, if any depends on an open size.
 */
formulas: Array<string> | null, bytes: number, role: TensorRole, span: Span | null, };

export type TensorRole = "input" | "output" | "constant" | "temporary" | "kept" | "state";

/**
 * The best value of an `argmax` or an `argmin`, and the elements that have it.
 */
export type Ties = { value: ScalarText, dtype: DType, count: number,
/**
 * The first few positions, and the last.
 */
positions: Array<number>, };

export type Trace = { compiled: Compiled,
/**
 * One for each buffer of the nest.
 */
grids: Array<Grid>, events: Array<TraceEvent>,
/**
 * Why the events end before the run does, if they do.
 */
stopped: string | null, };

/**
 * One execution of a statement, for all the lanes of a vector step.
 */
export type TraceEvent = { statement: number,
/**
 * For each loop around it, outermost first: its id, and the first and last value of its variable in this event.
 */
loops: Array<[number, number, number]>, isVector: boolean,
/**
 * Real threads claim iterations as they become free. The trace assigns them round-robin.
 */
thread: number | null, accesses: Array<Access>,
/**
 * The grids whose memory was allocated just before this event.
 */
allocated: Array<number>,
/**
 * The pairs of grids that exchanged their memory just before this event.
 */
swapped: Array<[number, number]>,
/**
 * Running totals, including this event.
 */
counts: Counts, };

/**
 * A node of a reduction's tree, as it is drawn.
 */
export type TreePart = { node: number, kind: PartKind, label: string, colour: number | null,
/**
 * How many elements its state has taken in.
 */
elements: number, state: Array<ScalarText>,
/**
 * The rounding error of its last step or merge.
 */
error: number,
/**
 * The state after the step, with one value for each field.
 */
statement: number,
/**
 * The number of steps in a run.
 */
length: number,
/**
 * The steps that are shown.
 */
steps: Array<ReductionStep>, children: Array<TreePart>, };

/**
 * Which part of a reduction's tree to draw.
 */
export type TreeWindow = {
/**
 * The node to draw as the root.
 */
node: number,
/**
 * How many runs and collapsed parts fit side by side.
 */
columns: number,
/**
 * How many steps to show at the start of each run.
 */
head: number, };

export type Unrolling = "full" | number;
