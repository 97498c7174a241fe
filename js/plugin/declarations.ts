// Keeps the types of `blur.nest` in a file beside it. TypeScript looks for two names:
//
//   blur.d.nest.ts   with any module resolution, but it is an error unless `allowArbitraryExtensions` is set
//   blur.nest.d.ts   with no setting, but not from an ES module under `node16` or `nodenext`
//
// So the project's tsconfig.json picks the name. The calls are synchronous, because a bundler may load one file for
// several targets at once, and no other load may come between the look at a file and its replacement.
import { lstatSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { getTsconfig } from "get-tsconfig";
import { causeOf } from "../command/files.ts";
import { isKernelTypes } from "../tools/standalone-types.ts";

function allowsArbitraryExtensions(file: string): boolean {
  try {
    return getTsconfig(dirname(file))?.config.compilerOptions?.allowArbitraryExtensions === true;
  } catch {
    // TypeScript itself reports a tsconfig.json that cannot be read.
    return false;
  }
}

/** The text of a file that is there, with the line ends that it had before Git may have changed them. */
function existingText(path: string): string | undefined {
  return lstatSync(path, { throwIfNoEntry: false }) && readFileSync(path, "utf8").replaceAll("\r\n", "\n");
}

/** Gives a warning if the file cannot be written. */
export function writeDeclarations(file: string, types: string): string | undefined {
  const names = [`${file}.d.ts`, file.replace(/\.nest$/, ".d.nest.ts")];
  const [path, otherPath] = allowsArbitraryExtensions(file) ? names.reverse() : names;
  const hint = "the option `types: false` turns these files off";
  try {
    const [existing, other] = [path, otherPath].map(existingText);
    if (other !== undefined && isKernelTypes(other)) rmSync(otherPath);
    const foreign = [path, otherPath].find((_, i) => !isKernelTypes([existing, other][i] ?? types));
    if (foreign) return `the types of ${file} are left to ${foreign}, which Nestling did not write\nhint: ${hint}`;
    // A needless write would wake every watcher.
    if (existing !== types) writeFileSync(path, types);
    return undefined;
  } catch (error) {
    return `could not write ${path}: ${causeOf(error)}\nhint: ${hint}`;
  }
}
