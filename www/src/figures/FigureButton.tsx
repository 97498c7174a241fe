import "./button.css";
import { warn } from "../shell/notice.ts";
import { Icon } from "../ui/Icon.tsx";

interface Props {
  name: string;
  /** Selects an ancestor of the button, and the part of it to draw if that is not all of it. */
  within: string;
  part?: string;
}

/** Downloads a part of the page as SVG. The code for that is fetched at the first click. */
export function FigureButton({ name, within, part }: Props) {
  const label = `Download the ${name} as SVG`;
  async function save(button: HTMLElement) {
    try {
      const { saveSvg } = await import("./svg.ts");
      const around = button.closest(within);
      const element = part ? around?.querySelector(part) : around;
      if (element) saveSvg(element, name);
    } catch (error) {
      warn(`The ${name} could not be downloaded: ${(error as Error).message}`);
    }
  }
  return (
    <button
      type="button"
      class="quiet icon-only figure-button"
      aria-label={label}
      title={label}
      onClick={(event) => save(event.currentTarget)}
    >
      <Icon name="download" />
    </button>
  );
}
