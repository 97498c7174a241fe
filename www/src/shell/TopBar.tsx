import { current } from "../state/program.ts";
import { chooseTheme, isPresenting, theme } from "../state/view.ts";
import { Icon } from "../ui/Icon.tsx";
import { ExamplesMenu } from "./ExamplesMenu.tsx";
import logo from "./logo.svg";

export function TopBar() {
  const other = theme.value === "dark" ? "light" : "dark";
  const version = current.value;
  return (
    <header class="top-bar">
      <h1>
        <img src={logo} alt="" />
        Nestling
      </h1>
      <ExamplesMenu />
      <p class="caption">
        {version && `Compiled in ${Math.max(1, Math.round(version.milliseconds))} ms · `}nothing leaves this device
      </p>
      <button
        type="button"
        class="quiet present"
        aria-pressed={isPresenting.value}
        onClick={() => {
          isPresenting.value = !isPresenting.value;
        }}
      >
        <Icon name="present" /> Present
      </button>
      <button type="button" class="quiet" aria-label={`Use the ${other} theme`} onClick={() => chooseTheme(other)}>
        <Icon name={other === "dark" ? "moon" : "sun"} />
      </button>
    </header>
  );
}
