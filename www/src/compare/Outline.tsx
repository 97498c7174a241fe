import "./outline.css";
import type { Line } from "./outline.ts";

/** A nest in one line for each loop and statement. `active` is the id of the statement that is running. */
export function Outline({ lines, active = null }: { lines: readonly (Line | null)[]; active?: number | null }) {
  return (
    <div class="outline">
      {lines.map((line, at) => {
        if (!line) return <div key={at} class="gap" />;
        const { depth, kind, id, text, runs } = line;
        const states = [kind && `loop-line kind-${kind}`, runs && "differs", id !== null && id === active && "active"];
        return (
          <div key={at} class={states.filter(Boolean).join(" ")} style={{ "--depth": depth }}>
            {runs?.map((run, place) => (run.isMarked ? <mark key={place}>{run.text}</mark> : run.text)) ?? text}
          </div>
        );
      })}
    </div>
  );
}
