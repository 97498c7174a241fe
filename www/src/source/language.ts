// The words of a program and their colours. It only tells words apart: the compiler's own parser is what finds errors.

export const STATEMENT_WORDS = ["size", "input", "fixed", "output", "def", "reducer", "schedule"];
export const BLOCK_WORDS = ["init", "step", "merge", "result"];
const RESERVED = ["if", "else", "and", "or", "not", "true", "false", "True", "False", "None"];
const REDUCTIONS = "sum prod mean max min any all argmax argmin var std logsumexp".split(" ");
const LOOP_KINDS = new Map([
  ["vectorize", "vector"],
  ["unroll", "unrolled"],
  ["parallel", "parallel"],
]);

interface State {
  /** Of round and square brackets, inside which a line end does not end the statement. */
  depth: number;
  statement: string | null;
  block: string | null;
  isSample: boolean;
  reducers: string[];
}

/** `ahead` is the text that follows the word on its line. */
function word(state: State, text: string, ahead: string): string | null {
  if (state.statement === "reducer") {
    state.statement = "reducer named";
    state.reducers.push(text);
    return "reduction";
  }
  if (state.statement === null || state.statement === "fixed") {
    state.statement = "definition";
    const opens = (state.block ? BLOCK_WORDS : STATEMENT_WORDS).includes(text) && !/^\s*[=,]/.test(ahead);
    if (opens) state.statement = text;
    if (opens) return "keyword";
    if (state.block === "schedule") return LOOP_KINDS.get(text) ?? null;
  }
  if (RESERVED.includes(text)) return "keyword";
  if (state.statement === "size" && ["from", "to"].includes(text) && /^\s+\d/.test(ahead)) return "keyword";
  const isApplied = /^(\[[^\]]*\])?\(/.test(ahead);
  return isApplied && (REDUCTIONS.includes(text) || state.reducers.includes(text)) ? "reduction" : null;
}

function endStatement(state: State) {
  state.statement = null;
  state.isSample = false;
}

function symbol(state: State, text: string) {
  if ("([".includes(text)) state.depth++;
  if (")]".includes(text)) state.depth = Math.max(0, state.depth - 1);
  if (text === "~" && state.statement === "input") state.isSample = true;
  if (text === "{") state.block = state.statement;
  if (text === "}") state.block = null;
  if ("{};".includes(text) || (text === "\n" && state.depth === 0)) endStatement(state);
}

const TOKEN = /(#.*)|("[^"\n]*"?|'[^'\n]*'?)|([\p{XID_Start}_]\p{XID_Continue}*)|\S|\n/gu;
const LOOKAHEAD = 200;

export interface Coloured {
  from: number;
  to: number;
  /** Its class in highlight.css. */
  className: string;
}

/** The coloured parts of a text, in order, and the indentation of a line that would follow it. */
export function scan(source: string): { coloured: Coloured[]; indent: { block: number; brackets: number } } {
  const state: State = { depth: 0, statement: null, block: null, isSample: false, reducers: [] };
  const coloured: Coloured[] = [];
  for (const { 0: text, 1: comment, 2: string, 3: name, index: from } of source.matchAll(TOKEN)) {
    const to = from + text.length;
    let style = comment ? "comment" : string ? "string" : null;
    if (name) style = word(state, name, source.slice(to, to + LOOKAHEAD).split("\n", 1)[0]);
    else if (!style) symbol(state, text);
    if (state.isSample && !comment && !string && text !== "\n") style = "sample";
    if (style) coloured.push({ from, to, className: `code-${style}` });
  }
  return { coloured, indent: { block: state.block ? 2 : 0, brackets: state.depth > 0 ? 2 : 0 } };
}
