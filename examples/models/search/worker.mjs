// Embeds the sentences, and answers queries meanwhile. The bundler has compiled both kernels, so no compiler is here.
import { readSafetensors } from "nestling/io";
import { Tokenizer } from "../libraries/index.mjs";
import { load as loadEncoder } from "../minilm/minilm.nest";
import { embed, MODEL, NAMES } from "../minilm/model.mjs";
import { fill } from "../weights.mjs";
import { load as loadNearest } from "./nearest.nest";
import { SENTENCES } from "./sentences.mjs";

/** @typedef {{ status: string, matches: { score: number, sentence: string }[] }} Report */

/** To serve the model yourself, set this variable to the address of its folder when you build. */
const FOLDER = import.meta.env.VITE_MODEL ?? `https://huggingface.co/${MODEL}/resolve/main`;
/** How many sentences are embedded between two looks at the query. It is the fewest that nearest.nest takes. */
const BATCH = 8;

/** @param {Report} report */
const send = (report) => postMessage(report);

/** @param {string} file */
async function download(file) {
  const response = await fetch(`${FOLDER}/${file}`);
  if (!response.ok) throw new Error(`${file} gave the status ${response.status}`);
  return response;
}

async function loadModel() {
  const [kernel, weights, vocabulary, settings] = await Promise.all([
    loadEncoder(),
    download("model.safetensors").then((response) => response.arrayBuffer()),
    ...["tokenizer.json", "tokenizer_config.json"].map(async (file) => (await download(file)).json()),
  ]);
  fill(kernel, readSafetensors(new Uint8Array(weights)), NAMES);
  return { kernel, tokenizer: new Tokenizer(vocabulary, settings) };
}

let query = "";
let wake = () => {};
self.onmessage = ({ data }) => {
  query = data;
  wake();
};

async function serve() {
  const [{ kernel, tokenizer }, nearest] = await Promise.all([loadModel(), loadNearest()]);
  /** @param {string} text */
  const vectorOf = (text) => embed(kernel, tokenizer.encode(text).ids);
  for (let count = 0; ; ) {
    // The table keeps its rows as it grows.
    const batch = SENTENCES.slice(count, count + BATCH);
    nearest.resize({ N: count + batch.length });
    for (const sentence of batch) nearest.inputs.table.data.set(vectorOf(sentence), nearest.sizes.E * count++);

    const isComplete = count === SENTENCES.length;
    const status = isComplete ? `${count} sentences` : `${count} of ${SENTENCES.length} sentences so far`;
    if (query.trim()) {
      const begin = performance.now();
      nearest.inputs.query.data.set(vectorOf(query));
      nearest.run();
      const { scores, rows } = nearest.outputs;
      const matches = [...rows.data].map((row, i) => ({ score: scores.data[i], sentence: SENTENCES[row] }));
      send({ status: `${status}, searched in ${Math.ceil(performance.now() - begin)} ms`, matches });
    } else send({ status, matches: [] });

    // Keys that were typed meanwhile arrive before the timer, so only the latest text is searched for.
    if (isComplete) await new Promise((resolve) => (wake = () => resolve(undefined)));
    await new Promise((resolve) => setTimeout(resolve));
  }
}

serve().catch((error) => send({ status: `The model failed: ${error.message}`, matches: [] }));
