import { LessonsMenu } from "../lessons/LessonsMenu.tsx";
import { isKept } from "../offline/release.ts";
import { storedWork } from "../share/autosave.ts";
import { unsavedData } from "../share/data-store.ts";
import { ShareButton } from "../share/ShareButton.tsx";
import { go } from "../share/session.ts";
import { unsaved } from "../share/store.ts";
import { WorkButton } from "../share/WorkButton.tsx";
import { given } from "../state/data.ts";
import { current } from "../state/program.ts";
import { result } from "../state/run.ts";
import { chooseTheme, isPresenting, theme } from "../state/view.ts";
import { Icon } from "../ui/Icon.tsx";
import { ExportButton } from "../wasm/ExportButton.tsx";
import { ExamplesMenu } from "./ExamplesMenu.tsx";
import logo from "./logo.svg";
import "./top-bar.css";

function savedText(): string {
  const work = storedWork.value;
  if (!work || unsaved.value.has(work.id)) return "nothing leaves this device";
  const states = [...given.value.values()].flatMap((data) => unsavedData.value.get(data) ?? []);
  if (states.length === 0) return "saved in this browser";
  return states.includes("writing") ? "saving…" : "saved without its data";
}

function Status() {
  const version = current.value;
  const wasResized = result.value?.version === version && result.value.wasResized;
  // Where the bar is short of room, the last of these give way.
  return (
    <p class="caption">
      <span>{savedText()}</span>
      {isKept.value && <span> · works offline</span>}
      {version && (
        <span>
          {" "}
          · {wasResized ? "same kernel, resized" : `compiled in ${Math.max(1, Math.round(version.milliseconds))} ms`}
        </span>
      )}
    </p>
  );
}

export function TopBar() {
  const other = theme.value === "dark" ? "light" : "dark";
  return (
    <header class="top-bar">
      <h1>
        <img src={logo} alt="" />
        Nestling
      </h1>
      <ExamplesMenu />
      <div class="places">
        <button type="button" class="quiet" aria-label="New program" title="New program" onClick={() => go("#new")}>
          <Icon name="add" /> New
        </button>
        <LessonsMenu />
        <WorkButton />
        <a class="quiet" href="./manual/index.html" target="_blank" rel="noopener">
          Manual
        </a>
      </div>
      <Status />
      <button
        type="button"
        class="quiet present"
        aria-pressed={isPresenting.value}
        onClick={() => {
          isPresenting.value = !isPresenting.value;
        }}
      >
        <Icon name="present" /> Present
      </button>
      <button type="button" class="quiet" aria-label={`Use the ${other} theme`} onClick={() => chooseTheme(other)}>
        <Icon name={other === "dark" ? "moon" : "sun"} />
      </button>
      <ShareButton />
      <ExportButton text="Export kernel" />
    </header>
  );
}
