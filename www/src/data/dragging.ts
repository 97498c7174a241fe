// Files that are dragged over the page, and dropped anywhere on it.

import { signal } from "@preact/signals";
import { warn } from "../shell/notice.ts";

export const isDragging = signal(false);

const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files") ?? false;

addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  isDragging.value = true;
});

addEventListener("dragleave", (event) => {
  if (!event.relatedTarget) isDragging.value = false;
});

addEventListener("drop", (event) => {
  isDragging.value = false;
  if (!hasFiles(event)) return;
  // The browser would leave the page to show the file.
  event.preventDefault();
  const files = [...(event.dataTransfer?.files ?? [])];
  const input = (event.target as Element).closest?.("[data-input]")?.getAttribute("data-input") ?? undefined;
  import("./drops.ts").then(
    ({ takeFiles }) => takeFiles(files, input),
    () => warn("The part that reads files could not be fetched. Reload the page once you are online."),
  );
});
