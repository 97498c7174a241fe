import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Icon } from "./Icon.tsx";

interface Props extends Pick<JSX.IntrinsicElements["dialog"], "onDrop" | "closedby"> {
  class: string;
  heading: ComponentChildren;
  onClose(): void;
  children: ComponentChildren;
}

/** A modal dialog, open for as long as it is rendered. The focus then goes back to where it was. */
export function Dialog({ class: name, heading, children, ...rest }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog class={`dialog ${name}`} ref={ref} aria-labelledby={id} closedby="any" {...rest}>
      <header>
        <h2 id={id}>{heading}</h2>
        <button type="button" class="quiet" aria-label="Close" onClick={rest.onClose}>
          <Icon name="close" />
        </button>
      </header>
      {children}
    </dialog>
  );
}
