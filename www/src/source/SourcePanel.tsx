import { useLayoutEffect, useRef } from "preact/hooks";
import type { Problem } from "../engine/protocol.ts";
import { Enlarge } from "../shell/Enlarge.tsx";
import { sourceMarks, sourcePlace } from "../state/links.ts";
import { openValues, problems, sizes, source } from "../state/program.ts";
import { layout } from "../state/view.ts";
import { Icon } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";
import { NumberField } from "../ui/NumberField.tsx";
import { Prose } from "../ui/Prose.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { changeSource, editor, goTo } from "./editor.ts";
import { setSize } from "./edits.ts";
import { noteAt } from "./hover.ts";
import { openSizesIn } from "./open-sizes.ts";

const PROBLEMS_SHOWN = 20;

const SizeSlider = lazy(async () => (await import("./SizeSlider.tsx")).SizeSlider);

function ProblemItem({ problem: { severity, kind, message, hint, span } }: { problem: Problem }) {
  const { doc } = editor.state;
  return (
    <div class={`problem ${severity}`}>
      <Icon name="alert" />
      <div>
        <strong>{severity === "warning" ? "Warning" : `${kind} error`}</strong>{" "}
        {span && (
          <button type="button" class="link" onClick={() => goTo(span[0])}>
            line {doc.lineAt(Math.min(span[0], doc.length)).number}
          </button>
        )}
        <p>
          <Prose text={message} />
        </p>
        {hint && (
          <p class="muted">
            <Prose text={hint} />
          </p>
        )}
      </div>
    </div>
  );
}

function Explanation() {
  const place = sourcePlace.value;
  const note = sourceMarks.value?.note ?? (place && noteAt(place.offset)?.text);
  if (problems.value.length > 0 || layout.value !== "three") return null;
  return (
    <p class={`explanation ${note ? "" : "muted"}`}>
      <Prose text={note ?? "Point at a name to see its type and shape, or at a loop to see where it comes from."} />
    </p>
  );
}

function Problems() {
  return (
    <div role="status">
      {problems.value.length > 0 && (
        <Scroller class="problems" label="Problems">
          {problems.value.slice(0, PROBLEMS_SHOWN).map((problem, at) => (
            <ProblemItem key={at} problem={problem} />
          ))}
        </Scroller>
      )}
    </div>
  );
}

function Sizes() {
  const open = openSizesIn(source.value);
  return (
    <div class="sizes">
      {sizes.value
        .filter((size) => !size.isFormula)
        .map(({ name, value }) => {
          const size = open.find((found) => found.name === name);
          return size ? (
            <SizeSlider
              key={name}
              size={size}
              value={Object.hasOwn(openValues.value, name) ? openValues.value[name] : value}
            />
          ) : (
            <NumberField
              key={name}
              name={name}
              label={`Size ${name}`}
              value={value}
              onChange={(next) => changeSource([setSize(source.peek(), name, next)])}
            />
          );
        })}
    </div>
  );
}

export function SourcePanel() {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => holder.current?.append(editor.dom), []);
  return (
    <section id="source" class="panel" aria-label="Source">
      <header>
        <h2>Source</h2>
        <Sizes />
        <Enlarge part="source" />
      </header>
      <div class="editor" ref={holder} />
      <Problems />
      <Explanation />
    </section>
  );
}
