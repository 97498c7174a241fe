import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { zoom } from "../state/view.ts";

/** An element's content box in design pixels, which Present makes larger than CSS pixels. */
export function useBox<T extends HTMLElement = HTMLDivElement>() {
  const ref = useRef<T>(null);
  const [box, setBox] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setBox(entry.contentRect));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return { ref, width: box.width / zoom.value, height: box.height / zoom.value };
}

/** A length in design pixels, for a style. */
export const px = (length: number) => `${length / 10}rem`;

export interface Answer<T> {
  /** The latest that arrived, which stays while the next is awaited. */
  value: T | null;
  error: string | null;
  isPending: boolean;
}

/** Asks again whenever `inputs` change, and drops answers that come too late. */
export function useAnswer<T>(ask: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T>>({ value: null, error: null, isPending: true });
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    setAnswer((old) => ({ ...old, isPending: true }));
    ask(signal).then(
      (value) => signal.aborted || setAnswer({ value, error: null, isPending: false }),
      (error: Error) => signal.aborted || setAnswer({ value: null, error: error.message, isPending: false }),
    );
    return () => controller.abort();
  }, inputs);
  return answer;
}

/** Calls `tick` every so many milliseconds, or never if that is null. */
export function useTicks(milliseconds: number | null, tick: () => void) {
  const latest = useRef(tick);
  latest.current = tick;
  useEffect(() => {
    if (milliseconds === null) return;
    const timer = setInterval(() => latest.current(), milliseconds);
    return () => clearInterval(timer);
  }, [milliseconds]);
}

/** Moves the focus among the elements that match `selector` when the key is one of `keys`, or Home or End. */
export function moveFocus(event: KeyboardEvent, selector: string, keys: readonly [back: string, on: string]) {
  const items = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(selector)];
  const at = items.indexOf(document.activeElement as HTMLElement);
  const next = { [keys[0]]: at - 1, [keys[1]]: at + 1, Home: 0, End: -1 }[event.key];
  if (next === undefined || event.altKey) return null;
  event.preventDefault();
  const item = items.at(next % items.length) ?? null;
  item?.focus();
  return item;
}

/** Scrolls the nearest scrolling ancestor just enough to show the element. The page itself stays where it is. */
export function reveal(element: Element | null | undefined) {
  const scroller = element?.closest(".scrolls");
  if (!element || !scroller) return;
  const inner = element.getBoundingClientRect();
  const outer = scroller.getBoundingClientRect();
  const past = (before: number, after: number) =>
    before < 0 ? before - 8 : Math.min(before, after > 0 ? after + 8 : 0);
  scroller.scrollBy(
    past(inner.left - outer.left, inner.right - outer.right),
    past(inner.top - outer.top, inner.bottom - outer.bottom),
  );
}
