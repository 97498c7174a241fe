import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "virtual:common-characters.css";
import "../styles/tokens.css";
import "../styles/controls.css";
import "./shell.css";
import "../source/source.css";
import "../nest/nest.css";
import "../steps/steps.css";
import "../output/output.css";
import { effect } from "@preact/signals";
import { render } from "preact";
import { startSession } from "../share/session.ts";
import { prepareForTyping } from "../source/editor.ts";
import { isEmbedded } from "../state/embedding.ts";
import { startAnalyzing } from "../state/program.ts";
import { agreement } from "../state/run.ts";
import { App } from "./App.tsx";

/** Opening a program may fetch parts that import this file, so the file itself must not wait for it. */
export async function start() {
  const root = document.getElementById("app") as HTMLElement;
  if (isEmbedded) return (await import("../embed/start.tsx")).startEmbedded(root);
  await startSession();
  startAnalyzing();
  render(<App />, root);
  // By then the first result is on the screen, and has been timed.
  effect(function () {
    if (!agreement.value) return;
    void prepareForTyping();
    this.dispose();
  });
}
