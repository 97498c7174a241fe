// What the user has chosen for every visit. The manual reads it too.

export type Theme = "light" | "dark";

const PREFERENCES = "nestling.preferences";
const PREFERENCES_VERSION = 1;

export function storedTheme(): Theme | null {
  try {
    const stored = JSON.parse(localStorage.getItem(PREFERENCES) ?? "{}");
    return stored.version === PREFERENCES_VERSION && ["light", "dark"].includes(stored.theme) ? stored.theme : null;
  } catch {
    return null;
  }
}

export function storeTheme(theme: Theme) {
  try {
    localStorage.setItem(PREFERENCES, JSON.stringify({ version: PREFERENCES_VERSION, theme }));
  } catch {
    // Where storage is forbidden, the choice lasts for this visit.
  }
}
