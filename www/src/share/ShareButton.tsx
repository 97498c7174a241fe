import { useState } from "preact/hooks";
import { usePopup } from "../shell/popup.ts";
import { Icon } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";
import type { Outcome } from "./SharePopup.tsx";

const SharePopup = lazy(async () => (await import("./SharePopup.tsx")).SharePopup);

/** WebKit copies only during the click itself, so the clipboard is handed the promise of the text. */
async function copy(text: Promise<string>) {
  const blob = text.then((link) => new Blob([link], { type: "text/plain" }));
  // A clipboard that refuses never looks at the promise.
  blob.catch(() => {});
  await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
}

async function copyLink(): Promise<Outcome> {
  const making = import("./SharePopup.tsx").then(({ makeLink }) => makeLink());
  const [made, copied] = await Promise.allSettled([making, copy(making.then(({ address }) => address))]);
  if (made.status === "rejected") return { link: null, message: made.reason.message };
  const message = copied.status === "fulfilled" ? "Link copied" : "The browser would not copy the link. Copy it here.";
  return { link: made.value, message };
}

export function ShareButton() {
  const popup = usePopup();
  const [outcome, setOutcome] = useState<Outcome | null>(null);

  async function share() {
    setOutcome(await copyLink());
    popup.setOpen(true);
  }

  return (
    <div class="popup-holder share" {...popup.holder}>
      <button type="button" class="button" onClick={share}>
        <Icon name="link" /> Share
      </button>
      <div role="status">{popup.isOpen && outcome && <SharePopup outcome={outcome} />}</div>
    </div>
  );
}
