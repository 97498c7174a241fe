// What stays in view on a phone, where only one part fits: the way to the others, undo, and the present error.

import { opened } from "../share/session.ts";
import { editor, goTo } from "../source/editor.ts";
import { UndoButtons } from "../source/UndoButtons.tsx";
import { problems } from "../state/program.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";

const JUMPS = { source: "Source", nest: "Loops", result: "Result", steps: "Steps" };

function showProblem(offset: number | undefined) {
  if (offset === undefined) document.querySelector(".problems")?.scrollIntoView({ block: "center" });
  else goTo(offset);
}

export function JumpBar() {
  const jumps = opened.value.lesson ? { lesson: "Lesson", ...JUMPS } : JUMPS;
  const error = problems.value.find(({ severity }) => severity === "error");
  const { doc } = editor.state;
  // The error takes the place of the jumps, since a bar that grew would move the line being typed.
  return (
    <nav class="jump-bar" aria-label="Parts of the page">
      {error ? (
        <button type="button" class="jump-to-error" onClick={() => showProblem(error.span?.[0])}>
          <Icon name="alert" />
          <span>
            {error.span && <b>Line {doc.lineAt(Math.min(error.span[0], doc.length)).number}: </b>}
            <Prose text={error.message} />
          </span>
        </button>
      ) : (
        Object.entries(jumps).map(([id, name]) => (
          <button key={id} type="button" class="jump" onClick={() => document.getElementById(id)?.scrollIntoView()}>
            {name}
          </button>
        ))
      )}
      <UndoButtons />
    </nav>
  );
}
