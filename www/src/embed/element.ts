// `<nestling-playground>`. This file becomes embed.js, the one script that a page includes.
//
// The element shows its text as it is until it comes into view, and then replaces that with a frame of the playground.
// A frame keeps styles and state apart, and starts its workers from the playground's own origin, so no server has to
// send a header. It is a child of the element, and not part of the shadow tree, because only such frames can find each
// other to share the compiler (`engine/module.ts`).

import { encodeLink } from "../share/link.ts";
import { DEFAULT_VIEW, frameAddress, type HeightMessage } from "./frame.ts";

const TAG = "nestling-playground";

/** A script that is loaded as a module is not the document's current one. */
const site = ((document.currentScript ?? document.querySelector("script[src*='embed.js']")) as HTMLScriptElement).src;

/** The page's own rules for frames must not reach this one. Until it is ready, it lies unseen over the text. */
const STYLE = `
:host { display: block; position: relative; margin-block: 1em }
:host([hidden]), [hidden] { display: none }
::slotted(iframe) {
  all: initial !important; display: block !important; width: 100% !important; color-scheme: inherit !important;
  height: var(--height, 100%) !important;
}
.loading::slotted(iframe) { position: absolute !important; top: 0 !important; opacity: 0 !important; pointer-events: none !important }
pre { margin: 0; padding: 1em; border: 1px solid #8886; border-radius: 12px; font: 13px / 1.6 ui-monospace, monospace; white-space: pre-wrap }
button { margin-top: 4px; min-height: 32px; padding: 0 12px; border: 1px solid #8886; border-radius: 7px; background: none; color: inherit; font: inherit; cursor: pointer }
p { margin: 0 }`;

const MARKUP_IN_TEXT =
  "This program has markup in it. Write < as &lt;, or put the program in <script type=text/plain>.";

const make = <Name extends keyof HTMLElementTagNameMap>(name: Name, properties: Partial<HTMLElementTagNameMap[Name]>) =>
  Object.assign(document.createElement(name), properties);

/** Without the indentation that the text has from the page's source. */
function dedented(text: string): string {
  const lines = text
    .trimEnd()
    .replace(/^\s*\n/, "")
    .split("\n");
  const indent = Math.min(...lines.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  return lines.map((line) => line.slice(indent)).join("\n");
}

const parsed = new Promise((resolve) => {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", resolve);
  else resolve(null);
});

class Playground extends HTMLElement {
  static observedAttributes = ["view", "theme"];

  /** The page's own `pre` is shown if there is one, and otherwise this. */
  readonly #text = make("pre", { hidden: true });
  readonly #ownText = make("slot", { hidden: true });
  readonly #button = make("button", { type: "button", textContent: "Run and edit here", hidden: true });
  readonly #status = make("p", { role: "status" });
  readonly #holder = make("slot", { name: "frame" });
  readonly #frame = make("iframe", { slot: "frame", title: "Nestling playground", allow: "camera; microphone" });
  readonly #sight = new IntersectionObserver((entries) => {
    if (entries.some(({ isIntersecting }) => isIntersecting)) this.#start();
  });
  #isStarted = false;
  /** What the element was last drawn for. */
  #state = "";

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    root.adoptedStyleSheets = [sheet];
    root.append(this.#text, this.#ownText, this.#button, this.#status, this.#holder);
    this.#button.part.add("button");
    this.#button.addEventListener("click", () => this.#start());
    new MutationObserver(() => this.#update()).observe(this, { childList: true, characterData: true, subtree: true });
  }

  connectedCallback() {
    addEventListener("message", this.#onMessage);
    if (this.getAttribute("start") !== "click") this.#sight.observe(this);
    void this.#update();
  }

  disconnectedCallback() {
    removeEventListener("message", this.#onMessage);
    this.#sight.disconnect();
  }

  attributeChangedCallback() {
    void this.#update();
  }

  #start() {
    this.#sight.disconnect();
    this.#isStarted = true;
    void this.#update();
  }

  /** A page may change the text or the attributes at any time, and the frame then starts anew. */
  async #update() {
    await parsed;
    const source = dedented(this.textContent);
    const [view, theme] = [this.getAttribute("view") ?? DEFAULT_VIEW, this.getAttribute("theme")];
    const children = [...this.children].filter((child) => child !== this.#frame);
    // The browser took `i<N` for a tag, or Markdown took `*` for emphasis, and a part of the program is lost.
    const isMangled = children.some((child) => !child.matches("pre, code, script, textarea, iframe[slot=frame]"));
    const state = JSON.stringify([source, view, theme, isMangled, this.#isStarted]);
    const hasLostFrame = this.#frame.src !== "" && this.#frame.parentNode !== this;
    if (state === this.#state && !hasLostFrame) return;
    this.#state = state;
    this.#frame.removeAttribute("src");
    // A copy of a started element comes with a copy of its frame.
    for (const frame of this.querySelectorAll("iframe[slot=frame]")) frame.remove();

    this.#text.textContent = source;
    this.#text.hidden = children.some((child) => child.matches("pre"));
    this.#ownText.hidden = !this.#text.hidden;
    this.#button.hidden = this.getAttribute("start") !== "click";
    this.#status.textContent = isMangled ? MARKUP_IN_TEXT : "";
    this.#holder.className = "loading";
    this.#holder.style.removeProperty("--height");
    if (!this.#isStarted || isMangled) return;
    // Not every browser tells a frame the colour scheme of the page around it.
    const scheme = /^(?:only )?(light|dark)(?: only)?$/.exec(getComputedStyle(this).colorScheme)?.[1];
    try {
      const address = frameAddress(site, view, await encodeLink(source), theme ?? scheme);
      if (state !== this.#state) return;
      this.#frame.src = address;
      this.append(this.#frame);
    } catch {
      this.#status.textContent = "This program is too long to be embedded.";
    }
  }

  readonly #onMessage = ({ source, data }: MessageEvent<HeightMessage | null>) => {
    if (!source || source !== this.#frame.contentWindow || typeof data?.nestlingHeight !== "number") return;
    this.#holder.style.setProperty("--height", `${data.nestlingHeight}px`);
    this.#holder.className = "";
    if (this.#button.matches(":focus")) this.#frame.focus();
    for (const part of [this.#text, this.#ownText, this.#button]) part.hidden = true;
  };
}

if (!customElements.get(TAG)) customElements.define(TAG, Playground);
