import { useState } from "preact/hooks";
import { Thumbnail } from "../output/Thumbnail.tsx";
import { result } from "../state/run.ts";
import { layout } from "../state/view.ts";
import { bytesText, typeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";

export function DataPanel() {
  const [isExpanded, setExpanded] = useState(false);
  const isRoomy = layout.value === "three";
  const inputs = result.value?.inputs ?? [];
  const names = inputs.map(({ name }) => name).join(", ");
  return (
    <section id="data" class="panel" aria-label="Data">
      <header>
        <h2>Data</h2>
        <span class="caption">
          {inputs.length === 0
            ? "No inputs"
            : isRoomy
              ? "Samples: write ~ after an input to shape its own"
              : `${names}: sample`}
        </span>
        {!isRoomy && inputs.length > 0 && (
          <button
            type="button"
            class="quiet"
            aria-label="Show the inputs"
            aria-expanded={isExpanded}
            onClick={() => setExpanded(!isExpanded)}
          >
            <Icon name={isExpanded ? "open" : "right"} />
          </button>
        )}
      </header>
      {(isRoomy || isExpanded) && inputs.length > 0 && (
        <Scroller class="inputs" label="Inputs">
          {inputs.map((input) => {
            const declared = result.value?.version.compiled.tensors.find(({ name }) => name === input.name);
            return (
              <div key={input.name}>
                <Thumbnail tensor={input} />
                <div>
                  <code>
                    <b>{input.name}</b> {declared && typeText(declared)}
                  </code>
                  <p class="caption">{declared && bytesText(declared.bytes)}</p>
                </div>
              </div>
            );
          })}
        </Scroller>
      )}
    </section>
  );
}
