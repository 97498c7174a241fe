// Starts the playground as a frame in another page: one program, chosen parts, and no session.

import { effect, signal } from "@preact/signals";
import { render } from "preact";
import { follower, inspector, runner } from "../engine/workers.ts";
import { resolve } from "../share/address.ts";
import { show } from "../share/session.ts";
import { warn } from "../shell/notice.ts";
import { startAnalyzing } from "../state/program.ts";
import { phase } from "../state/run.ts";
import { chosenTheme } from "../state/view.ts";
import { Embed } from "./Embed.tsx";
import { DEFAULT_VIEW, type HeightMessage } from "./frame.ts";
import { PARTS, partsOf } from "./parts.ts";

/** A long article must not hold three workers for each program that has been scrolled past. */
function restOutOfSight(root: HTMLElement) {
  const isInSight = signal(true);
  new IntersectionObserver((entries) => {
    isInSight.value = entries[entries.length - 1].isIntersecting;
  }).observe(root);
  effect(() => {
    if (isInSight.value || /running|measuring/.test(phase.value)) return;
    for (const worker of [inspector, runner, follower]) worker.rest();
  });
}

function reportHeight(root: HTMLElement) {
  const report = () =>
    parent.postMessage({ nestlingHeight: Math.ceil(root.getBoundingClientRect().height) } satisfies HeightMessage, "*");
  new ResizeObserver(report).observe(root);
}

export async function startEmbedded(root: HTMLElement) {
  const query = new URLSearchParams(location.search);
  const { parts, unknown, tabs } = partsOf(query.get("embed") || DEFAULT_VIEW);
  const theme = query.get("theme");
  if (theme === "light" || theme === "dark") chosenTheme.value = theme;
  addEventListener("hashchange", () => location.reload());
  try {
    // Any other address would open the visitor's own work.
    if (!/^#(v\d|example=)/.test(location.hash)) throw new Error("This embed’s address names no program.");
    const { source, origin, data, view, warning } = await resolve(location.hash, null);
    const tab = tabs.find((other) => other === view?.tab && origin === "link") ?? tabs[0] ?? "Output";
    show({ source, origin, data, view: { ...view, tab }, warning });
    if (unknown.length > 0) warn(`“${unknown[0].slice(0, 40)}” is no part. An embed can show: ${PARTS.join(", ")}.`);
    startAnalyzing();
    render(<Embed parts={parts} tabs={tabs} />, root);
    restOutOfSight(root);
  } catch (error) {
    render(
      <p class="empty" role="alert">
        {(error as Error).message}
      </p>,
      root,
    );
  }
  reportHeight(root);
}
