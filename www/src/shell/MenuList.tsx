// A menu of links to programs. They are real links, so they can be copied or opened in a new tab.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { currentWork } from "../share/autosave.ts";
import { go, opened } from "../share/session.ts";
import { moveFocus } from "../ui/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { EXAMPLE_GROUPS } from "./examples.ts";

interface MenuItem {
  title: string;
  detail?: string;
  badge?: string;
  fragment: string;
  isCurrent: boolean;
}

interface Props {
  name: string;
  groups: { title: string; items: MenuItem[] }[];
  onChoose(): void;
  /** Further groups, whose items are no programs. */
  children?: ComponentChildren;
}

const ITEM = "[role=menuitem]";

function moveInMenu(event: KeyboardEvent) {
  const item = document.activeElement as HTMLElement;
  const menu = event.currentTarget as HTMLElement;
  const groups = [...menu.children];
  const shift = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (shift) {
    const next = (groups.findIndex((group) => group.contains(item)) + shift) % groups.length;
    groups.at(next)?.querySelector<HTMLElement>(ITEM)?.focus();
  } else if (event.key === " ") {
    event.preventDefault();
    item.click();
  } else if (/^\w$/.test(event.key) && !event.ctrlKey && !event.metaKey) {
    const items = [...menu.querySelectorAll<HTMLElement>(ITEM)];
    const after = items.indexOf(item) + 1;
    [...items.slice(after), ...items]
      .find(({ textContent }) => textContent.toLowerCase().startsWith(event.key))
      ?.focus();
  } else {
    moveFocus(event, ITEM, ["ArrowUp", "ArrowDown"]);
  }
}

export function MenuList({ name, groups, onChoose, children }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const find = (selector: string) => ref.current?.querySelector<HTMLElement>(selector);
    (find("[aria-current=true]") ?? find("a"))?.focus();
  }, []);

  function choose(event: MouseEvent, fragment: string) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    onChoose();
    void go(fragment);
  }

  return (
    <div ref={ref} class="popup" role="menu" aria-label={name} onKeyDown={moveInMenu}>
      {groups.map(({ title, items }) => (
        // biome-ignore lint/a11y/useSemanticElements: a fieldset is for a form's controls
        <div key={title} role="group" aria-label={title}>
          <p class="caption" aria-hidden="true">
            {title}
          </p>
          {items.map(({ title, detail, badge, fragment, isCurrent }) => (
            <a
              key={fragment}
              href={fragment}
              role="menuitem"
              tabIndex={-1}
              aria-current={isCurrent}
              onClick={(event) => choose(event, fragment)}
            >
              <span>
                {title} {badge && <span class="badge">{badge}</span>} {detail && <span class="caption">{detail}</span>}
              </span>
              {isCurrent && <Icon name="check" />}
            </a>
          ))}
        </div>
      ))}
      {children}
    </div>
  );
}

export function ExampleList({ onChoose }: Pick<Props, "onChoose">) {
  const current = currentWork.value ? undefined : opened.value.example;
  const groups = EXAMPLE_GROUPS.map(({ title, examples }) => ({
    title,
    items: examples.map(({ id, title }) => ({ title, fragment: `#example=${id}`, isCurrent: id === current })),
  }));
  return <MenuList name="Examples" groups={groups} onChoose={onChoose} />;
}
