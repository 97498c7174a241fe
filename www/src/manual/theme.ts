// The manual takes the theme that was chosen in the playground.

import { storedTheme } from "../state/preferences.ts";

const theme = storedTheme();
if (theme) document.documentElement.dataset.theme = theme;
