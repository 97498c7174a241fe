import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "virtual:common-letters.css";
import "../styles/tokens.css";
import "../styles/controls.css";
import "./shell.css";
import "../source/source.css";
import "../nest/nest.css";
import "../steps/steps.css";
import "../output/output.css";
import { render } from "preact";
import { startSession } from "../share/session.ts";
import { startAnalyzing } from "../state/program.ts";
import { App } from "./App.tsx";

/** Opening a program may fetch parts that import this file, so the file itself must not wait for it. */
export async function start() {
  await startSession();
  startAnalyzing();
  render(<App />, document.getElementById("app") as HTMLElement);
}
