import type { ComponentType } from "preact";
import { OutputTab } from "../output/OutputTab.tsx";
import { isEmbedded } from "../state/embedding.ts";
import { layout, type Tab, tab } from "../state/view.ts";
import { moveFocus } from "../ui/hooks.ts";
import { lazy } from "../ui/lazy.tsx";
import { Enlarge } from "./Enlarge.tsx";
import { Headline } from "./Headline.tsx";

const TABS: Record<Tab, ComponentType> = {
  Output: OutputTab,
  Reduction: lazy(async () => (await import("../reduction/ReductionTab.tsx")).ReductionTab),
  Trace: lazy(async () => (await import("../trace/TraceTab.tsx")).TraceTab),
  Speed: lazy(async () => (await import("../speed/SpeedTab.tsx")).SpeedTab),
  Wasm: lazy(async () => (await import("../wasm/WasmTab.tsx")).WasmTab),
};

export const TAB_NAMES = Object.keys(TABS) as Tab[];

export function ResultPanel({ tabs = TAB_NAMES }: { tabs?: Tab[] }) {
  const TabView = TABS[tab.value];
  return (
    <section id="result" class="panel" aria-label="Result">
      {layout.value === "three" && <Headline />}
      <div class="tab-bar">
        <div
          role="tablist"
          aria-label="Views of the result"
          onKeyDown={(event) => moveFocus(event, "button", ["ArrowLeft", "ArrowRight"])?.click()}
        >
          {tabs.map((name) => (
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
        {(layout.value === "two" || isEmbedded) && <Headline isCompact />}
        <Enlarge part="result" />
      </div>
      <div id="tab-panel" role="tabpanel" aria-labelledby={`tab-${tab.value}`}>
        <TabView />
      </div>
    </section>
  );
}
