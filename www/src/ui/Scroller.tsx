import type { JSX } from "preact";

type Props = JSX.IntrinsicElements["div"] & { class: string; label: string };

/** A named box that may scroll, and so takes the focus: otherwise the keyboard could not scroll it. */
export function Scroller({ class: name, label, ...rest }: Props) {
  // biome-ignore lint/a11y/useSemanticElements: a fieldset is for controls
  // biome-ignore lint/a11y/noNoninteractiveTabindex: see above
  return <div class={`${name} scrolls`} role="group" aria-label={label} tabIndex={0} {...rest} />;
}
