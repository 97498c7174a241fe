// Continues a text with the likeliest token, 30 times.
import { loadModel, readArguments } from "../command.mjs";
import { readTokenizer } from "../hub.mjs";
import { generate, MODEL, NAMES, TRANSPOSED } from "./model.mjs";

const COUNT = 30;

const { positionals, ...settings } = readArguments("[--q8] TEXT", MODEL);
const tokenizer = await readTokenizer(settings.model);
const kernel = await loadModel("gpt2/gpt2", { NAMES, TRANSPOSED }, settings);

const prompt = tokenizer.encode(positionals.join(" ")).ids;
if (prompt.length < 1 || prompt.length > kernel.sizes.CONTEXT) {
  throw new Error(`the text has ${prompt.length} tokens, and the model takes 1 to ${kernel.sizes.CONTEXT}`);
}
const added = [];
for (const id of generate(kernel, prompt)) if (added.push(id) === COUNT) break;
console.log(tokenizer.decode([...prompt, ...added]));
