// npm run build [-- --dev [--site]]
import { parseArgs } from "node:util";
import { build } from "./lib/build.mjs";
import { main } from "./lib/system.mjs";

await main(() => build(parseArgs({ options: { dev: { type: "boolean" }, site: { type: "boolean" } } }).values));
