import { useState } from "preact/hooks";
import { countText } from "./format.ts";

interface Props {
  name: string;
  /** What a screen reader says, since a bare name tells little. */
  label: string;
  value: number;
  min?: number;
  max?: number;
  onChange(value: number): void;
}

/** A named whole number in a chip. Enter or leaving it commits, the arrow keys count, and Escape takes typing back. */
export function NumberField({ name, label, value, min = 0, max = 2 ** 31 - 1, onChange }: Props) {
  const [typed, setTyped] = useState<string | null>(null);
  const text = typed ?? String(value);
  const digits = text.trim().replace(/_|[, ](?=\d{3}\b)/g, "");
  const isValid = /^\d+$/.test(digits) && min <= Number(digits) && Number(digits) <= max;

  function commit(next: number) {
    setTyped(null);
    if (next !== value) onChange(next);
  }

  function onKeyDown(event: KeyboardEvent) {
    const by = { ArrowUp: 1, ArrowDown: -1, Enter: 0 }[event.key];
    if (event.key === "Escape") setTyped(null);
    if (by === undefined || !isValid) return;
    event.preventDefault();
    commit(Math.max(min, Math.min(max, Number(digits) + by)));
  }

  return (
    <label class="number-field">
      <span aria-hidden="true">{name}</span>
      <input
        aria-label={label}
        aria-invalid={!isValid}
        inputMode="numeric"
        autocomplete="off"
        value={text}
        style={{ width: `${Math.max(1, text.length) + 0.2}ch` }}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onFocus={(event) => event.currentTarget.select()}
        onBlur={() => commit(isValid ? Number(digits) : value)}
        onKeyDown={onKeyDown}
      />
      {!isValid && (
        <span class="tip" role="alert">
          A whole number from {countText(min)} to {countText(max)}
        </span>
      )}
    </label>
  );
}
