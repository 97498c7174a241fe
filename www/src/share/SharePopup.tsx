// The link to what the page shows, and what it leaves out.

import { useLayoutEffect, useRef } from "preact/hooks";
import { ShareEmbed } from "../embed/ShareEmbed.tsx";
import { ShareLesson } from "../lessons/ShareLesson.tsx";
import { given } from "../state/data.ts";
import { source } from "../state/program.ts";
import { Icon } from "../ui/Icon.tsx";
import { Prose } from "../ui/Prose.tsx";
import { progress, storedWork } from "./autosave.ts";
import { downloadProgram } from "./download.ts";
import { opened } from "./session.ts";
import { presentView } from "./view.ts";
import { linkTo } from "./view-link.ts";
import "./share.css";

interface Link {
  address: string;
  /** A sentence for each input that has the user's data. */
  remarks: string[];
}

export interface Outcome {
  link: Link | null;
  message: string;
}

export async function makeLink(): Promise<Link> {
  const [place, data] = [opened.peek().lesson, given.peek()];
  const lesson = place && { id: place.id, at: place.at, isTried: progress.peek()?.steps[place.at]?.isTried ?? false };
  const { fragment, omitted } = await linkTo({
    source: source.peek(),
    view: presentView(),
    lesson,
    lessonText: place?.fileText,
    data,
  });
  const remarks = [...data].map(([name, { text }]) => {
    if (!omitted.includes(name)) return `It holds the values that you typed for \`${name}\`.`;
    const reason = text === null ? "A link holds no file" : "The typed values are too many for a link";
    return `${reason}, so \`${name}\` will have its sample.`;
  });
  return { address: new URL(fragment, location.href).href, remarks };
}

export function SharePopup({ outcome }: { outcome: Outcome }) {
  const { link, message } = outcome;
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
    field.current?.scrollTo(0, 0);
  }, [outcome]);
  return (
    <div class="popup" tabIndex={-1}>
      <strong>{message}</strong>
      {link && (
        <>
          <input ref={field} readOnly aria-label="Link" value={link.address} />
          <p class="caption">
            The link itself holds the program, so nothing was uploaded. It opens on the view that you see now.
          </p>
          {link.remarks.length > 0 && (
            <p>
              <Prose text={link.remarks.join(" ")} />
            </p>
          )}
        </>
      )}
      <button
        type="button"
        class="button"
        onClick={() => downloadProgram({ source: source.peek(), name: storedWork.peek()?.name })}
      >
        <Icon name="download" /> Download as .nest
      </button>
      {link && <ShareEmbed fragment={new URL(link.address).hash} />}
      {opened.value.lesson && <ShareLesson lesson={opened.value.lesson} />}
    </div>
  );
}
