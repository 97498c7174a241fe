// The nest after one pass, with the lines that the pass made.

import { Listing } from "./Listing.tsx";

export interface Pass {
  name: string;
  lines: string[];
  /** Those that were not there before, at any depth. */
  made: number[];
  isChanged: boolean;
}

const PURPOSES: Record<string, string> = {
  scheduled: "The loops as the schedule arranges them. No pass changes a float operation or its grouping.",
  skew: "Several rows of a recurrence run side by side, each a little behind the one before.",
  vectorize: "A vector loop becomes whole steps of lanes, and one narrower step for what is left.",
  sink: "A step of lanes moves inside the loops that it surrounds.",
  partition: "A loop is cut where a condition changes, so that its largest part has none.",
  unroll: "Unrolled loops are written out.",
  guard: "Conditionals become safe to evaluate on both sides, and run-time checks become statements.",
  rejoin: "The parts of a parallel loop become one loop again.",
  prefetch: "A pass that only computes also touches the next row, so that memory is fetched meanwhile.",
};

const INKS: Record<string, string> = {
  parallel: "code-parallel",
  vector: "code-vector",
  lanes: "code-vector",
  unrolled: "code-unrolled",
  reduce: "code-reduction",
};
const HEAD = /^(\s*)((?:(?:parallel|unrolled|vector|lanes|reduce|for|if|fail|buffer|output|kept)(?:\(\d+\))? )*)(.*)/;

export function passesOf(texts: { name: string; text: string }[]): Pass[] {
  return texts.map(({ name, text }, at) => {
    const before = (texts[at - 1]?.text ?? text).split("\n").map((line) => line.trim());
    const left = new Map<string, number>();
    for (const line of before) left.set(line, (left.get(line) ?? 0) + 1);
    const lines = text.trimEnd().split("\n");
    const made = [...lines.keys()].filter((line) => {
      const count = left.get(lines[line].trim()) ?? 0;
      left.set(lines[line].trim(), count - 1);
      return count <= 0;
    });
    return { name, lines, made, isChanged: text !== texts[at - 1]?.text };
  });
}

export function PassView({ pass: { name, lines, made, isChanged } }: { pass: Pass }) {
  function row(line: number) {
    const [, indent, head = "", rest] = HEAD.exec(lines[line]) ?? [];
    return (
      <>
        <span class="gutter">{line + 1} </span>
        <code>
          {indent}
          {head.split(/(?<= )/).map((word) => (
            <span key={word} class={INKS[word.replace(/\W.*/, "")] ?? "code-keyword"}>
              {word}
            </span>
          ))}
          {rest}
        </code>
      </>
    );
  }
  return (
    <>
      <p class="caption explains">
        {PURPOSES[name]} {isChanged ? made.length > 0 && "Its new lines are marked." : "It finds nothing to do here."}
      </p>
      <Listing label={`The nest after ${name}`} count={lines.length} marked={made} sought={made[0]} row={row} />
    </>
  );
}
