// The pinned results beside the present one.

import type { Compiled } from "../engine/protocol.ts";
import { titleOf } from "../share/text.ts";
import { steppedBlocks } from "../source/edits.ts";
import type { Version } from "../state/program.ts";
import { gainText, plural, sizesText, timeText } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Scroller } from "../ui/Scroller.tsx";
import { isOfOpenProgram, type Pin, pins, removePin, restorePin } from "./pinned.ts";

function scheduleText({ blocks }: Compiled): string {
  const written = steppedBlocks(blocks).filter(({ isAutomatic }) => !isAutomatic);
  if (written.length === 0) return "automatic";
  const all = written.flatMap(({ directives }) => directives);
  return all.length > 1 ? `${all.length} directives, to ${all.at(-1)?.text}` : (all[0]?.text ?? "plain loops");
}

function Row({ pin, version, milliseconds }: { pin: Pin; version: Version; milliseconds: number | null }) {
  const { request, compiled } = pin.version;
  const sizes = sizesText(request.sizes);
  const title = titleOf(request.source);
  const details = [
    (!isOfOpenProgram(pin) || title !== titleOf(version.request.source)) && title,
    plural(pin.threads, "thread"),
    sizes !== sizesText(version.request.sizes) && sizes,
  ];
  return (
    <tr>
      <td>
        <b class="badge">{pin.number}</b>
      </td>
      <th scope="row" class="wide">
        <button
          type="button"
          class="link"
          aria-label={`Restore pin ${pin.number}: ${scheduleText(compiled)}`}
          title={isOfOpenProgram(pin) ? "Put this version back in the source" : "Open this other program"}
          onClick={() => restorePin(pin)}
        >
          {scheduleText(compiled)}
        </button>
        <p class="muted">{details.filter(Boolean).join(" · ")}</p>
      </th>
      <td>
        <b>{timeText(pin.milliseconds)}</b>
        <p class="muted">
          {milliseconds && (gainText(milliseconds, pin.milliseconds)?.concat(" than now") ?? "as fast as now")}
        </p>
      </td>
      <td>
        <button
          type="button"
          class="quiet"
          aria-label={`Remove pin ${pin.number}`}
          onClick={({ currentTarget }) => {
            // This button is about to go.
            currentTarget.closest("section")?.querySelector("button")?.focus();
            removePin(pin);
          }}
        >
          <Icon name="close" />
        </button>
      </td>
    </tr>
  );
}

export function Pins(present: { version: Version; milliseconds: number | null }) {
  if (pins.value.length === 0) {
    return <p class="caption">Pin this result, then change the schedule or the threads to see what that gains.</p>;
  }
  return (
    <Scroller class="rows" label="Pinned results">
      <table>
        <tbody>
          {pins.value.map((pin) => (
            <Row key={pin.number} pin={pin} {...present} />
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}
