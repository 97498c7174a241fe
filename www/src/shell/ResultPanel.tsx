import type { ComponentType } from "preact";
import { OutputTab } from "../output/OutputTab.tsx";
import { ReductionTab } from "../reduction/ReductionTab.tsx";
import { layout, type Tab, tab } from "../state/view.ts";
import { TraceTab } from "../trace/TraceTab.tsx";
import { moveFocus } from "../ui/hooks.ts";
import { Headline } from "./Headline.tsx";

const TABS: Record<Tab, ComponentType> = { Output: OutputTab, Reduction: ReductionTab, Trace: TraceTab };

export function ResultPanel() {
  const Shown = TABS[tab.value];
  return (
    <section id="result" class="panel" aria-label="Result">
      {layout.value === "three" && <Headline />}
      <div class="tab-bar">
        <div
          role="tablist"
          aria-label="Views of the result"
          onKeyDown={(event) => moveFocus(event, "button", ["ArrowLeft", "ArrowRight"])?.click()}
        >
          {(Object.keys(TABS) as Tab[]).map((name) => (
            <button
              key={name}
              type="button"
              role="tab"
              id={`tab-${name}`}
              aria-selected={name === tab.value}
              aria-controls="tab-panel"
              tabIndex={name === tab.value ? 0 : -1}
              onClick={() => {
                tab.value = name;
              }}
            >
              {name}
            </button>
          ))}
        </div>
        {layout.value === "two" && <Headline isCompact />}
      </div>
      <div id="tab-panel" role="tabpanel" aria-labelledby={`tab-${tab.value}`}>
        <Shown />
      </div>
    </section>
  );
}
