import { DataPanel } from "../data/DataPanel.tsx";
import { NestPanel } from "../nest/NestPanel.tsx";
import { opened } from "../share/session.ts";
import { presentView } from "../share/view.ts";
import { linkTo } from "../share/view-link.ts";
import logo from "../shell/logo.svg";
import { Notices } from "../shell/Notices.tsx";
import { ResultPanel } from "../shell/ResultPanel.tsx";
import { changeSource } from "../source/editor.ts";
import { SourcePanel } from "../source/SourcePanel.tsx";
import { UndoButtons } from "../source/UndoButtons.tsx";
import { given } from "../state/data.ts";
import { chosenStep, picked } from "../state/links.ts";
import { source } from "../state/program.ts";
import { layout, type Tab, tab } from "../state/view.ts";
import { StepsPanel } from "../steps/StepsPanel.tsx";
import { useAnswer } from "../ui/hooks.ts";
import "./embed.css";

function Footer() {
  const [text, data, original] = [source.value, given.value, opened.value.source];
  const link = useAnswer(
    () => linkTo({ source: text, view: presentView(), data }),
    [text, data, tab.value, picked.value, chosenStep.value],
  );
  const [isEdited, isPhone] = [text !== original, layout.value === "phone"];
  return (
    <footer>
      <img src={logo} alt="" />
      <p class="caption grows">{!isPhone && (isEdited ? "Edits here are not saved" : "Nestling")}</p>
      {isPhone && <UndoButtons />}
      <button
        type="button"
        class="quiet"
        aria-disabled={!isEdited}
        onClick={() => isEdited && changeSource([{ from: 0, to: text.length, insert: original }])}
      >
        Reset
      </button>
      {link.value && (
        <a class="quiet" href={`./${link.value.fragment}`} target="_blank" rel="noopener">
          Open in the playground
        </a>
      )}
    </footer>
  );
}

export function Embed({ parts, tabs }: { parts: string[]; tabs: Tab[] }) {
  // A part may lead to a tab that was not asked for, as an element of Output leads to its Reduction.
  const shownTabs = [...new Set([...tabs, ...(tabs.length > 0 || tab.value !== "Output" ? [tab.value] : [])])];
  return (
    <div class={`embed layout-${layout.value}`} data-tab={tab.value}>
      <Notices />
      <div class="program">
        <SourcePanel />
        {parts.includes("nest") && <NestPanel />}
      </div>
      {parts.includes("data") && <DataPanel />}
      {shownTabs.length > 0 && <ResultPanel tabs={shownTabs} />}
      {parts.includes("steps") && <StepsPanel />}
      <Footer />
    </div>
  );
}
