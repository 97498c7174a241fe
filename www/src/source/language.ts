// The words of a program and their colours. It only tells words apart: the compiler's own parser is what finds errors.

const STATEMENT_WORDS = ["size", "input", "fixed", "output", "var", "state", "for", "def", "reducer", "schedule"];

/** The words that open a statement, by the word that opened the block around it. */
export function statementWords(block: string | undefined): string[] {
  if (block === undefined) return STATEMENT_WORDS;
  if (block === "for") return ["var", "for"];
  return block === "def" ? ["var", "for", "result"] : ["init", "step", "merge", "result"];
}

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
  /** The statements whose braces are open, outermost first. */
  blocks: string[];
  isSample: boolean;
  reducers: string[];
}

/** Whether a word that could open a statement is the name of a tensor instead, as in `state[i] := 0`. */
const isAssigned = (text: string, ahead: string) => (text === "result" ? /^\s*([=,]|:=)/ : /^\s*[=,:[]/).test(ahead);

/** `ahead` is the text that follows the word on its line. */
function word(state: State, text: string, ahead: string): string | null {
  if (state.statement === "reducer") {
    state.statement = "reducer named";
    state.reducers.push(text);
    return "reduction";
  }
  if (state.statement === null || state.statement === "fixed") {
    state.statement = "definition";
    const opens = statementWords(state.blocks.at(-1)).includes(text) && !isAssigned(text, ahead);
    if (opens) state.statement = text;
    if (opens) return "keyword";
    if (state.blocks.at(-1) === "schedule") return LOOP_KINDS.get(text) ?? null;
  }
  if (RESERVED.includes(text)) return "keyword";
  if (state.statement === "size" && ["from", "to"].includes(text) && /^\s+\d/.test(ahead)) return "keyword";
  if (state.statement === "for" && text === "while") return "keyword";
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
  if (text === "{") state.blocks.push(state.statement ?? "");
  if (text === "}") state.blocks.pop();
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

/** The coloured parts of a text, in order, and the blocks and brackets that are open at its end. */
export function scan(source: string): { coloured: Coloured[]; blocks: string[]; isInBrackets: boolean } {
  const state: State = { depth: 0, statement: null, blocks: [], isSample: false, reducers: [] };
  const coloured: Coloured[] = [];
  for (const { 0: text, 1: comment, 2: string, 3: name, index: from } of source.matchAll(TOKEN)) {
    const to = from + text.length;
    let style = comment ? "comment" : string ? "string" : null;
    if (name) style = word(state, name, source.slice(to, to + LOOKAHEAD).split("\n", 1)[0]);
    else if (!style) symbol(state, text);
    if (state.isSample && !comment && !string && text !== "\n") style = "sample";
    if (style) coloured.push({ from, to, className: `code-${style}` });
  }
  return { coloured, blocks: state.blocks, isInBrackets: state.depth > 0 };
}
