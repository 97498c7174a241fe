// Prints how alike the first sentence is to each of the others.
import { loadModel, readArguments } from "../command.mjs";
import { readTokenizer } from "../hub.mjs";
import { embed, MODEL, NAMES } from "./model.mjs";

const { positionals: sentences, ...settings } = readArguments("[--q8] SENTENCE OTHER...", MODEL, 2);
const tokenizer = await readTokenizer(settings.model);
const kernel = await loadModel("minilm/minilm", { NAMES }, settings);

const [first, ...others] = sentences.map((sentence) => embed(kernel, tokenizer.encode(sentence).ids));
for (const [i, other] of others.entries()) {
  const cosine = other.reduce((sum, value, e) => sum + value * first[e], 0);
  console.log(cosine.toFixed(3).padStart(6), sentences[i + 1]);
}
