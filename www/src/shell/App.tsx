import { NestPanel } from "../nest/NestPanel.tsx";
import { SourcePanel } from "../source/SourcePanel.tsx";
import { layout } from "../state/view.ts";
import { StepsPanel } from "../steps/StepsPanel.tsx";
import { DataPanel } from "./DataPanel.tsx";
import { Headline } from "./Headline.tsx";
import { ResultPanel } from "./ResultPanel.tsx";
import { TopBar } from "./TopBar.tsx";

const JUMPS = { source: "Source", nest: "Loops", result: "Result", steps: "Steps" };

function JumpBar() {
  return (
    <nav class="jump-bar" aria-label="Parts of the page">
      {Object.entries(JUMPS).map(([id, name]) => (
        <button key={id} type="button" onClick={() => document.getElementById(id)?.scrollIntoView()}>
          {name}
        </button>
      ))}
    </nav>
  );
}

export function App() {
  const isPhone = layout.value === "phone";
  return (
    <div class={`app layout-${layout.value}`}>
      <TopBar />
      <main>
        {isPhone && <Headline />}
        {isPhone && <JumpBar />}
        <SourcePanel />
        <NestPanel />
        <ResultPanel />
        <StepsPanel />
        <DataPanel />
      </main>
    </div>
  );
}
