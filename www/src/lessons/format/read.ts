// Reads a lesson from its Markdown, which docs/lessons.md describes.
//
// Headings give the file its structure. `#` is the title, `##` starts a step, and a heading with one of a few names
// starts a section of that step. A file without steps is one step:
//
//   # Title         ## A step           ### Predict      ### Try it        ### Explanation
//   introduction    text, ```nest       question, list   ```diff           text

import type { Tokens } from "marked";
import { bare, changeBetween, definitionsOf } from "../change.ts";
import type { Challenge, Lesson, LessonStep, Quiz } from "../step.ts";
import { type Block, blocksOf } from "./blocks.ts";
import { limitsOf, type Settings, settingsOf } from "./fields.ts";
import { fieldsOf, LessonError, oneOf, quoted } from "./lines.ts";
import { patched } from "./patch.ts";

const MAX_STEPS = 50;
const MAX_PROGRAM_LINES = 500;

const SECTIONS = {
  Settings: /^settings?$/,
  Predict: /^predict(ion)?$/,
  "Try it": /^try( it)?$/,
  Budget: /^budget$/,
  Hint: /^hints?( \d+)?$/,
  Solution: /^solution$/,
  Explanation: /^explanation$/,
};

type SectionName = keyof typeof SECTIONS;
const SECTION_NAMES = Object.keys(SECTIONS) as SectionName[];

/** A heading, and the blocks up to the next one that counts. */
interface Passage {
  title: string;
  line: number;
  blocks: Block[];
}

interface WrittenStep extends Passage {
  sections: (Passage & { name: SectionName })[];
}

type Code = Block & Tokens.Code;

const languageOf = (block: Block) => (block.type === "code" ? (block.lang ?? "").toLowerCase().split(/\s/)[0] : null);
const isProgram = (block: Block): block is Code => /^nest(ling)?$/.test(languageOf(block) ?? "");
const isDiff = (block: Block): block is Code => languageOf(block) === "diff";

/** The first is what stands before any step, under the lesson's title. */
function writtenSteps([first, ...blocks]: Block[], titleLine: number): WrittenStep[] {
  if (first?.type !== "heading" || first.depth !== 1 || !first.text) {
    throw new LessonError(first?.line ?? titleLine, "the lesson’s title belongs here, as in “# My lesson”.");
  }
  const passageOf = ({ text, line }: Block & Tokens.Heading) => ({
    title: text.replace(/`|^\*+|\*+$/g, ""),
    line,
    blocks: [],
  });
  const steps: WrittenStep[] = [{ ...passageOf(first), sections: [] }];
  for (const block of blocks) {
    const step = steps[steps.length - 1];
    const title =
      block.type === "heading"
        ? passageOf(block)
            .title.toLowerCase()
            .replace(/[:.!]$/, "")
        : "";
    const name = SECTION_NAMES.find((other) => SECTIONS[other].test(title));
    if (block.type !== "heading" || (block.depth > 3 && !name)) {
      const glued = block.type === "paragraph" && /^(#{2,3})(\p{L}.*)/u.exec(block.text);
      if (glued) throw new LessonError(block.line, `a heading needs a space after its ${glued[1]}.`);
      (step.sections.at(-1) ?? step).blocks.push(block);
    } else if (name) {
      if (name !== "Hint" && step.sections.some((other) => other.name === name)) {
        throw new LessonError(block.line, `the step ${quoted(step.title)} has the section ${name} already.`);
      }
      step.sections.push({ ...passageOf(block), name });
    } else if (block.depth === 1) {
      throw new LessonError(block.line, "a lesson has only one title. Start a step with ##, and put code in ```nest.");
    } else if (block.depth === 3 || steps[0].sections.length > 0 || steps[0].blocks.some(isProgram)) {
      const advice = block.depth === 3 ? "For a heading of your own, use ####" : "Steps must come before any program";
      throw new LessonError(
        block.line,
        `${quoted(block.text)} is no section. Write ${oneOf(SECTION_NAMES)}. ${advice}.`,
      );
    } else {
      if (steps.length > MAX_STEPS) throw new LessonError(block.line, `a lesson has at most ${MAX_STEPS} steps.`);
      steps.push({ ...passageOf(block), sections: [] });
    }
  }
  return steps;
}

function onlyCode({ title, blocks }: Passage): Code | undefined {
  const [code, second] = blocks.filter((block) => isProgram(block) || isDiff(block));
  if (second)
    throw new LessonError(second.line, `${quoted(title)} has a program already. To only show code, use \`\`\`text.`);
  return code;
}

/** A `nest` block is a whole program, and a `diff` block changes `base`. */
function programOf(code: Code, base: string | undefined): string {
  if (base === undefined && isDiff(code)) throw new LessonError(code.line, "there is no program yet for this diff.");
  const checked = (text: string) => {
    if (text.split("\n").length <= MAX_PROGRAM_LINES) return text;
    throw new LessonError(code.line, `a lesson’s program has at most ${MAX_PROGRAM_LINES} lines.`);
  };
  const text = checked(code.text).replace(/[ \t]+$/gm, "");
  return languageOf(code) === "diff" ? checked(patched(base ?? "", text, code.line + 1)) : text.trimEnd();
}

/** The program that a section Try it or Solution leads to. */
function outcomeOf(section: Passage, before: string): string {
  const code = onlyCode(section);
  if (!code)
    throw new LessonError(section.line, `${section.title} needs a block that starts with \`\`\`diff or \`\`\`nest.`);
  const after = programOf(code, before);
  if (bare(after) === bare(before)) throw new LessonError(code.line, "this leaves the step’s program as it is.");
  return after;
}

const proseOf = (passage: Passage | undefined) =>
  passage?.blocks.filter((block) => !isProgram(block) && !isDiff(block)) ?? [];

function quizOf({ line, blocks }: Passage): Quiz {
  const list = blocks.at(-1);
  if (list?.type !== "list" || list.items.length < 2) {
    throw new LessonError(line, "Predict ends with a list of two choices or more, each as “- [ ] choice”.");
  }
  const items = list.items.map(({ raw }) => /^\s*\S+\s+(?:\[\s*([xX✓✔]?)\s*\])?(.*)/s.exec(raw) ?? []);
  const choices = items.map(([, , text = ""]) => text.trim().replace(/\s+/g, " "));
  const answers = choices.filter((_, at) => items[at][1]);
  if (answers.length !== 1) {
    throw new LessonError(list.line, `mark one choice as right, with “- [x]”. This list marks ${answers.length}.`);
  }
  if (new Set(["", ...choices]).size <= choices.length) {
    throw new LessonError(list.line, "a choice in this list is empty, or the same as another.");
  }
  return { question: blocks.slice(0, -1), choices, answer: answers[0] };
}

const fieldsIn = (passage: Passage | undefined) =>
  passage?.blocks.flatMap(({ raw, line }) => fieldsOf(raw, line)) ?? [];

/** Under the heading Hints, each item of a list is a hint of its own. */
function hintsOf({ title, line, blocks }: Passage): Challenge["hints"] {
  const [first] = blocks;
  if (!first) throw new LessonError(line, "this hint is empty.");
  const isList = /^hints/i.test(title) && first.type === "list" && blocks.length === 1;
  return isList ? first.items.map(({ tokens }) => tokens) : [blocks];
}

function challengeOf({ sections }: WrittenStep, solution: Passage, before: string, after: string): Challenge {
  const written = sections.find(({ name }) => name === "Budget");
  const budget = written ? limitsOf(fieldsIn(written)) : null;
  if (written && Object.keys(budget ?? {}).length === 0) {
    throw new LessonError(written.line, "this budget is empty. List its limits, as in “- loads: 100”.");
  }
  if (budget && definitionsOf(before) !== definitionsOf(after)) {
    throw new LessonError(solution.line, "with a budget, the solution may change only the program’s schedule blocks.");
  }
  return { budget, hints: sections.filter(({ name }) => name === "Hint").flatMap(hintsOf), line: solution.line };
}

/** `previous` is the program with which the step before ends. */
function stepOf(written: WrittenStep, previous: string | undefined, defaults: Settings): LessonStep {
  const section = (wanted: SectionName) => written.sections.find(({ name }) => name === wanted);
  const [predict, trial, solution] = [section("Predict"), section("Try it"), section("Solution")];
  const misplaced = solution ? (predict ?? trial) : (section("Budget") ?? section("Hint"));
  if (misplaced) {
    const reason = solution ? "cannot be in a step that has a Solution" : "needs a section Solution in its step";
    throw new LessonError(misplaced.line, `${misplaced.name} ${reason}.`);
  }
  const code = onlyCode(written);
  const before = code ? programOf(code, previous) : previous;
  if (before === undefined) {
    throw new LessonError(
      written.line,
      `${quoted(written.title)} needs a program, in a block that starts with \`\`\`nest.`,
    );
  }
  const outcome = trial ?? solution;
  const after = outcome ? outcomeOf(outcome, before) : before;
  const change = trial ? changeBetween(before, after) : null;
  const challenge = solution ? challengeOf(written, solution, before, after) : null;
  return {
    title: written.title,
    text: [...proseOf(written), ...proseOf(trial)],
    tab: challenge?.budget ? "Trace" : "Output",
    traced: null,
    isTimed: false,
    ...defaults,
    ...settingsOf(fieldsIn(section("Settings"))),
    before,
    quiz: predict ? quizOf(predict) : null,
    change,
    challenge,
    after,
    explanation: [...proseOf(solution), ...(section("Explanation")?.blocks ?? [])],
  };
}

/** Throws an error that is fit to show, which names the line. */
export function readLesson(file: string): Lesson {
  const { front, blocks } = blocksOf(file);
  const defaults = settingsOf(front.filter(({ name }) => name !== "summary"));
  const [head, ...rest] = writtenSteps(blocks, file.trimEnd().split(/\r\n?|\n/).length + 1);
  rest[0]?.blocks.unshift(...head.blocks);
  const steps: LessonStep[] = [];
  for (const written of rest.length > 0 ? rest : [head]) steps.push(stepOf(written, steps.at(-1)?.after, defaults));
  return { title: head.title, summary: front.find(({ name }) => name === "summary")?.value ?? "", steps };
}
