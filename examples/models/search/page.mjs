// Sends what is typed to the worker, and shows what comes back.

/** @import { Report } from "./worker.mjs" */

const query = /** @type {HTMLInputElement} */ (document.getElementById("query"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));
const results = /** @type {HTMLElement} */ (document.getElementById("results"));

/** @param {{ score: number, sentence: string }} match */
function row({ score, sentence }) {
  const item = document.createElement("li");
  item.append(Object.assign(document.createElement("span"), { textContent: score.toFixed(2) }), sentence);
  return item;
}

const worker = new Worker(new URL("./worker.mjs", import.meta.url), { type: "module" });
worker.onmessage = (/** @type {MessageEvent<Report>} */ { data }) => {
  status.textContent = data.status;
  results.replaceChildren(...data.matches.map(row));
};
worker.onerror = () => {
  status.textContent = "The search could not start.";
};
query.oninput = () => worker.postMessage(query.value);
worker.postMessage(query.value);
