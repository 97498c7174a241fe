// The HTML that puts the open program into another page.

import { useState } from "preact/hooks";
import { CopyField } from "../share/CopyField.tsx";
import { source } from "../state/program.ts";
import { tab } from "../state/view.ts";
import { frameAddress } from "./frame.ts";
import { PARTS, partsOf } from "./parts.ts";

const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** A plain frame cannot follow its contents, so it gets about the height that embed.css gives them. */
function heightOf(view: string): number {
  const { parts, tabs } = partsOf(view);
  const program = parts.includes("nest") ? 350 : Math.min(350, 60 + 20 * source.peek().split("\n").length);
  const result = tabs.length === 0 ? 0 : tabs.every((name) => name === "Output") ? 360 : 600;
  return program + result + (parts.includes("steps") ? 46 : 0) + (parts.includes("data") ? 50 : 0) + 44;
}

/** `fragment` is that of the link to the program. */
export function ShareEmbed({ fragment }: { fragment: string }) {
  const [chosen, setChosen] = useState(["nest", tab.peek().toLowerCase()]);
  const view = PARTS.filter((part) => chosen.includes(part)).join(" ") || "source";
  const address = escaped(frameAddress(location.href, view, fragment));
  const frame = `<iframe src="${address}" title="Nestling playground" loading="lazy" allow="camera; microphone" width="100%" height="${heightOf(view)}" style="border: 0"></iframe>`;
  // In Markdown, an empty line would end the block of HTML.
  const element = `<script src="${new URL("./embed.js", location.href)}" defer></script>
<nestling-playground view="${view}"><pre>${escaped(source.peek()).replace(/\n(?=\s*\n)/g, "&#10;")}</pre></nestling-playground>`;
  return (
    <details>
      <summary>Embed it in a page</summary>
      <fieldset>
        <legend class="caption">Parts beside the source</legend>
        {PARTS.map((part) => (
          <label key={part}>
            <input
              type="checkbox"
              checked={chosen.includes(part)}
              onChange={() =>
                setChosen(chosen.includes(part) ? chosen.filter((other) => other !== part) : [...chosen, part])
              }
            />
            {part}
          </label>
        ))}
      </fieldset>
      <p class="caption">As an iframe, for pages that allow no script</p>
      <CopyField label="The iframe’s HTML" text={frame} />
      <p class="caption">As an element, which fits its height to its parts</p>
      <CopyField label="The element’s HTML" text={element} />
    </details>
  );
}
