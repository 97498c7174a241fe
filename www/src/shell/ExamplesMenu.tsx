import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { replaceSource } from "../source/editor.ts";
import { picked } from "../state/links.ts";
import { source } from "../state/program.ts";
import { moveFocus } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { EXAMPLES, type Example } from "./examples.ts";
import { OPENING } from "./opening.ts";

export function ExamplesMenu() {
  const [example, setExample] = useState(OPENING);
  const [isOpen, setOpen] = useState(false);
  /** Edited texts that an example replaced, newest first, so that choosing one loses nothing. */
  const [drafts, setDrafts] = useState<Example[]>([]);
  const ref = useRef<HTMLDivElement>(null);
  const isEdited = source.value !== example.source;

  useLayoutEffect(() => {
    if (isOpen) ref.current?.querySelector<HTMLElement>("[aria-current=true]")?.focus();
  }, [isOpen]);

  function close() {
    setOpen(false);
    ref.current?.querySelector("button")?.focus();
  }

  function choose(next: Example) {
    if (isEdited) setDrafts([{ title: `Your edit ${drafts.length + 1}`, source: source.peek() }, ...drafts]);
    setExample(next);
    picked.value = null;
    replaceSource(next.source);
    close();
  }

  return (
    <div
      class="examples"
      ref={ref}
      onFocusOut={(event) => event.currentTarget.contains(event.relatedTarget as Node) || setOpen(false)}
    >
      <button
        type="button"
        class="button"
        aria-label={`Examples: ${example.title}`}
        aria-haspopup="menu"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <span class="muted">Examples</span>
        <b>{example.title}</b>
        {isEdited && <span class="muted">edited</span>}
        <Icon name="open" />
      </button>
      {isOpen && (
        <div
          role="menu"
          aria-label="Examples"
          onKeyDown={(event) =>
            event.key === "Escape" ? close() : moveFocus(event, "button", ["ArrowUp", "ArrowDown"])
          }
        >
          {[...new Set([OPENING, ...EXAMPLES, ...drafts])].map((item) => (
            <button
              key={item.title}
              type="button"
              role="menuitem"
              tabIndex={-1}
              aria-current={item === example}
              onClick={() => choose(item)}
            >
              {item.title}
              {item === example && <Icon name="check" />}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
