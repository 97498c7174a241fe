const PATHS = {
  add: "M8 3v10M3 8h10",
  link: "M6.7 9.3a2.8 2.8 0 0 0 4 0l2.4-2.4a2.8 2.8 0 0 0-4-4l-.9.9M9.3 6.7a2.8 2.8 0 0 0-4 0L2.9 9.1a2.8 2.8 0 0 0 4 4l.9-.9",
  book: "M8 4.2C6.6 3 4.4 2.8 2 3v9.5c2.4-.2 4.6 0 6 1.2 1.4-1.2 3.6-1.4 6-1.2V3c-2.4-.2-4.6 0-6 1.2zv9.5",
  folder: "M2 3.5h4.2l1.5 1.8H14v7.7H2z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  close: "M4 4l8 8M12 4l-8 8",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  serial: "M8 2.5v11M4 9.5l4 4 4-4",
  for: "M3 7.5V7a2.5 2.5 0 0 1 2.5-2.5H13M11 2l2.5 2.5L11 7M13 8.5V9a2.5 2.5 0 0 1-2.5 2.5H3M5 9l-2.5 2.5L5 14",
  swap: "M2.5 5h11M11 2.5L13.5 5 11 7.5M13.5 11h-11M5 8.5L2.5 11 5 13.5",
  reduction: "M12.5 4.5V3h-9L8 8l-4.5 5h9v-1.5",
  unrolled: "M2.5 4h11M2.5 8h11M2.5 12h11",
  vector: "M1.5 4.5h13v7h-13zM5.8 4.5v7M10.2 4.5v7",
  parallel: "M8 2v12M3 14V6.5h10V14",
  buffer: "M2.5 2.5h11v11h-11zM8 2.5v11M2.5 8h11",
  split: "M8 2v12M2.5 4.5h3v7h-3zM10.5 4.5h3v7h-3z",
  up: "M8 13.5v-11M4 6.5l4-4 4 4",
  down: "M8 2.5v11M4 9.5l4 4 4-4",
  right: "M6 4l4 4-4 4",
  left: "M10 4l-4 4 4 4",
  open: "M4 6l4 4 4-4",
  arrow: "M2.5 8h11M9.5 4l4 4-4 4",
  check: "M3 8.5l3.5 3.5L13 4.5",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  more: "M3.5 8h.1M8 8h.1M12.5 8h.1",
  plus: "M3 8h10M8 3v10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  minus: "M3 8h10",
  grip: "M6 3.5h.1M10 3.5h.1M6 8h.1M10 8h.1M6 12.5h.1M10 12.5h.1",
  play: "M5 3l8 5-8 5z",
  pause: "M5.5 3v10M10.5 3v10",
  stop: "M4 4h8v8H4z",
  back: "M4 3.5v9M12.5 3.5L6.5 8l6 4.5z",
  forward: "M12 3.5v9M3.5 3.5l6 4.5-6 4.5z",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7.2a3.6 3.6 0 0 1 0 7.2H7",
  redo: "M10.5 3l3 3-3 3M13.5 6H6.3a3.6 3.6 0 0 0 0 7.2H9",
  enlarge: "M9.5 2.5h4v4M13.5 2.5L9.3 6.7M6.5 13.5h-4v-4M2.5 13.5l4.2-4.2",
  shrink: "M13.3 6.7h-4v-4M9.3 6.7l4.2-4.2M2.7 9.3h4v4M6.7 9.3l-4.2 4.2",
  tile: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  place: "M3.5 2.5v7h9M9.5 6.5l3 3-3 3",
  restart: "M3 2.5v3.5h3.5M3.3 6A5.2 5.2 0 1 1 3 9",
  present: "M2 3h12v8H2zM8 11v3M5.5 14h5",
  moon: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.9 4.9 0 0 0 7 7z",
  sun: "M8 5.2a2.8 2.8 0 1 0 0 5.6 2.8 2.8 0 0 0 0-5.6zM8 1.2v1.3M8 13.5v1.3M1.2 8h1.3M13.5 8h1.3M3.2 3.2l.9.9M11.9 11.9l.9.9M3.2 12.8l.9-.9M11.9 4.1l.9-.9",
  upload: "M8 10.5V2M4.5 5.5L8 2l3.5 3.5M3 13.5h10",
  pin: "M5.5 2h5M6.5 2v4L4 9.5h8L9.5 6V2M8 9.5V14",
  tune: "M2.5 4.5h11M2.5 11.5h11M6 2.5v4M10.5 9.5v4",
  edit: "M2.5 13.5l.7-3.2 7.6-7.6 2.5 2.5-7.6 7.6z",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
