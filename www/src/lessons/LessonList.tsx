// What the Lessons menu lists, with how far the learner has come in each.

import { useRef } from "preact/hooks";
import { opened, openFile } from "../share/session.ts";
import { type Progress, readAllWork } from "../share/store.ts";
import { MenuList } from "../shell/MenuList.tsx";
import { findLesson, LESSON_GROUPS } from "./catalog.ts";
import { lessonLink } from "./link.ts";

/** `passes` are the learner's passes through this lesson, the latest first. */
function itemOf(id: string, passes: Progress[]) {
  const { title, summary, steps } = findLesson(id);
  const at = passes[0]?.at ?? 0;
  const isDone = steps.every((_, step) => passes.some((pass) => pass.steps[step]?.isTried));
  return {
    title,
    detail: at > 0 ? `Go on at step ${at + 1}` : summary,
    badge: isDone ? (steps[0].challenge ? "solved" : "done") : undefined,
    fragment: lessonLink(id, at),
    isCurrent: id === opened.value.lesson?.id,
  };
}

export function LessonList({ onChoose }: { onChoose(): void }) {
  const chooser = useRef<HTMLInputElement>(null);
  const passes = readAllWork().flatMap(({ progress }) => progress ?? []);
  const groups = Object.entries(LESSON_GROUPS).map(([title, ids]) => ({
    title,
    items: ids.map((id) =>
      itemOf(
        id,
        passes.filter(({ lesson }) => lesson === id),
      ),
    ),
  }));

  function open(file: File | undefined) {
    onChoose();
    if (file) void openFile(file);
  }

  return (
    <MenuList name="Lessons" groups={groups} onChoose={onChoose}>
      {/* biome-ignore lint/a11y/useSemanticElements: a fieldset is for a form's controls */}
      <div role="group" aria-label="For teachers">
        <p class="caption" aria-hidden="true">
          For teachers
        </p>
        <button type="button" role="menuitem" tabIndex={-1} onClick={() => chooser.current?.click()}>
          Open a lesson file…
        </button>
        <a href="./manual/lessons.html" target="_blank" rel="noopener" role="menuitem" tabIndex={-1} onClick={onChoose}>
          How to write one
        </a>
        <input ref={chooser} type="file" hidden onChange={({ currentTarget }) => open(currentTarget.files?.[0])} />
      </div>
    </MenuList>
  );
}
