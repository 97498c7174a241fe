import { computed } from "@preact/signals";
import { currentWork, storedWork } from "../share/autosave.ts";
import { opened } from "../share/session.ts";
import { titleOf } from "../share/text.ts";
import { source } from "../state/program.ts";
import { Icon } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";
import { Menu } from "./Menu.tsx";

const ExampleList = lazy(async () => (await import("./MenuList.tsx")).ExampleList);

const ORIGINS = { link: "from a link", file: "your file", lesson: "lesson" } as Record<string, string | undefined>;

const title = computed(() => storedWork.value?.name ?? opened.value.lesson?.title ?? titleOf(source.value));
const remark = computed(() =>
  opened.value.lesson ? "lesson" : currentWork.value ? "edited" : ORIGINS[opened.value.origin],
);

export function ExamplesMenu() {
  return (
    <Menu name="Examples" buttonClass="button" List={ExampleList}>
      <span class="muted">Examples</span> <b>{title}</b> {remark.value && <span class="muted remark">{remark}</span>}
      <Icon name="open" />
    </Menu>
  );
}
