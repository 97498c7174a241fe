// The button of a menu. What the menu lists is fetched when it is first opened.

import type { ComponentChildren, ComponentType } from "preact";
import { usePopup } from "./popup.ts";

interface Props {
  name: string;
  buttonClass: string;
  List: ComponentType<{ onChoose(): void }>;
  children: ComponentChildren;
}

export function Menu({ name, buttonClass, List, children }: Props) {
  const { isOpen, setOpen, close, holder } = usePopup();
  return (
    <div class={`popup-holder menu-${name.toLowerCase()}`} {...holder}>
      <button
        type="button"
        class={buttonClass}
        aria-haspopup="menu"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
        onKeyDown={(event) => event.key === "ArrowDown" && setOpen(true)}
      >
        {children}
      </button>
      {isOpen && <List onChoose={close} />}
    </div>
  );
}
