import { DataPanel } from "../data/DataPanel.tsx";
import { NestPanel } from "../nest/NestPanel.tsx";
import { opened } from "../share/session.ts";
import { SourcePanel } from "../source/SourcePanel.tsx";
import { enlarged, isLessonBeside, isLow, layout, tab } from "../state/view.ts";
import { StepsPanel } from "../steps/StepsPanel.tsx";
import { lazy } from "../ui/lazy.tsx";
import { Headline } from "./Headline.tsx";
import { JumpBar } from "./JumpBar.tsx";
import { Notices } from "./Notices.tsx";
import { ResultPanel } from "./ResultPanel.tsx";
import { TopBar } from "./TopBar.tsx";

const LessonPanel = lazy(async () => (await import("../lessons/LessonPanel.tsx")).LessonPanel);

export function App() {
  const isPhone = layout.value === "phone";
  const { lesson } = opened.value;
  const lessonClass = lesson ? (isLessonBeside.value ? "lesson-beside" : "lesson-above") : "";
  return (
    <div class={`app layout-${layout.value} ${isLow.value ? "low" : ""} ${lessonClass}`}>
      <TopBar />
      <Notices />
      <div class="parts">
        {lesson && <LessonPanel place={lesson} />}
        <main data-enlarged={isPhone ? null : enlarged.value} data-tab={tab.value}>
          {isPhone && <Headline />}
          {isPhone && <JumpBar />}
          <SourcePanel />
          <NestPanel />
          <ResultPanel />
          <StepsPanel />
          <DataPanel />
        </main>
      </div>
    </div>
  );
}
