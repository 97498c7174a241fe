// What a frame and the page around it know of each other. Pages keep these addresses, so they must work for ever.

/** A frame sends it whenever the height of its contents changes. */
export interface HeightMessage {
  nestlingHeight: number;
}

export const DEFAULT_VIEW = "nest output";

/** `view` names the parts, and `fragment` is that of a link. */
export function frameAddress(site: string, view: string, fragment: string, theme?: string | null): string {
  const query = new URLSearchParams({ embed: view, ...(theme ? { theme } : {}) });
  return new URL(`./?${query}${fragment}`, site).href;
}
