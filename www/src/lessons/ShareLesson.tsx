// What Share adds in a lesson: the lesson itself, without the sender's work, as a link and as a file.

import { CopyField } from "../share/CopyField.tsx";
import { fileNameOf } from "../share/download.ts";
import { linkToLesson } from "../share/view-link.ts";
import { download } from "../ui/download.ts";
import { useAnswer } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { lessonLink } from "./link.ts";
import type { LessonPlace } from "./place.ts";

export function ShareLesson({ lesson: { id, title, text, fileText } }: { lesson: LessonPlace }) {
  const { value, error } = useAnswer(async () => (fileText ? linkToLesson(fileText) : lessonLink(id)), [id]);
  return (
    <section aria-label="Share the lesson">
      <strong>For a class: the lesson from its start</strong>
      {value && <CopyField label="The lesson’s address" text={new URL(value, location.href).href} />}
      {error && <p>This lesson is too long for a link. Send its file.</p>}
      <button
        type="button"
        class="button"
        onClick={() => download(`${fileNameOf(title.toLowerCase()) ?? "lesson"}.md`, text)}
      >
        <Icon name="download" /> Download the lesson as .md
      </button>
    </section>
  );
}
