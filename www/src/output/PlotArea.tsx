// The room for a plot, with the controls of its view beside it.

import type { ComponentChildren, Ref } from "preact";
import { Icon, type IconName } from "../ui/Icon.tsx";
import type { Viewport } from "./viewport.ts";

interface Props {
  roomRef: Ref<HTMLDivElement>;
  viewport: Viewport;
  lookControl?: ComponentChildren;
  children: ComponentChildren;
}

export function PlotArea({ roomRef, viewport: { zoomBy, isZoomed, canZoomIn }, lookControl, children }: Props) {
  const button = (icon: IconName, label: string, factor: number, isEnabled: boolean) => (
    <button
      type="button"
      class="quiet icon-only"
      aria-label={label}
      title={label}
      aria-disabled={!isEnabled}
      onClick={() => zoomBy(factor)}
    >
      <Icon name={icon} />
    </button>
  );
  return (
    <div class="plot-area">
      <div class="plot-room" ref={roomRef}>
        {children}
      </div>
      <div class="plot-controls">
        {lookControl}
        {button("plus", "Zoom in", 2, canZoomIn)}
        {button("minus", "Zoom out", 1 / 2, isZoomed)}
        {button("fit", "Show all of it", 0, isZoomed)}
      </div>
    </div>
  );
}
