// Prints the five likeliest classes of each photo.
import { readFile } from "node:fs/promises";
import { loadModel, readArguments } from "../command.mjs";
import { readJson } from "../hub.mjs";
import { decodeJpeg } from "../libraries/index.mjs";
import { classify, MODEL, NAMES } from "./model.mjs";

const { positionals: files, ...settings } = readArguments("PHOTO.jpg...", MODEL);
const kernel = await loadModel("resnet18/resnet18", { NAMES }, settings);
// timm's checkpoint does not name ImageNet's classes, and this one does. Without it they go by number.
const { id2label } = await readJson("microsoft/resnet-50", "config.json").catch(() => ({ id2label: {} }));

for (const file of files) {
  console.log(file);
  for (const { label, chance } of classify(kernel, decodeJpeg(await readFile(file), { useTArray: true }))) {
    console.log(`${(100 * chance).toFixed(1).padStart(6)}%`, id2label[label] ?? `class ${label}`);
  }
}
