import { enlarged, layout, type PanelName } from "../state/view.ts";
import { Icon } from "../ui/Icon.tsx";

const NAMES = { source: "Source", nest: "Loop nest", result: "Result", steps: "Steps", data: "Data" };

/** The button in the corner of a part that gives it the room of the others, and gives that back. */
export function Enlarge({ part }: { part: PanelName }) {
  if (layout.value === "phone") return null;
  const isLarge = enlarged.value === part;
  const label = `${isLarge ? "Shrink" : "Enlarge"} ${NAMES[part]}`;
  return (
    <button
      type="button"
      class="quiet icon-only enlarge"
      aria-label={label}
      title={label}
      onClick={() => {
        enlarged.value = isLarge ? null : part;
      }}
    >
      <Icon name={isLarge ? "shrink" : "enlarge"} />
    </button>
  );
}
