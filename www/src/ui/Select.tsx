import { Icon } from "./Icon.tsx";

interface Props<T> {
  label: string;
  isLabelShown?: boolean;
  value: T;
  options: readonly (readonly [value: T, text: string])[];
  onChange(value: T): void;
}

export function Select<T>({ label, isLabelShown, value, options, onChange }: Props<T>) {
  return (
    <label class="select">
      {isLabelShown && <span class="muted">{label}</span>}
      <select
        aria-label={label}
        value={options.findIndex((option) => option[0] === value)}
        onChange={(event) => {
          const option = options[Number(event.currentTarget.value)];
          if (option) onChange(option[0]);
        }}
      >
        {options.map(([, text], at) => (
          <option key={at} value={at}>
            {text}
          </option>
        ))}
      </select>
      <Icon name="open" />
    </label>
  );
}
