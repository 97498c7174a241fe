// Reads the package's declaration files, in which tsc starts each statement, and nothing else, at a line's start.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const LINK = /^(import|export)(?: type)? \{([^}]*)\}(?: from "(.+)\.ts")?;$/;
const EXPORT_ALL = /^export \* from "(.+)\.ts";$/;
const DECLARATION = /^(export )?(default )?(?:declare )?(?:type|interface|class|function|const) (\w+)/;

/** What a file declares, where its other names come from, and which names it exports. */
function parse(file) {
  const text = readFileSync(file, "utf8").replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, "");
  const [declared, origins, exported] = [new Map(), new Map(), []];
  for (const statement of text
    .trim()
    .split(/\n(?=[a-z])/)
    .map((part) => part.trim())) {
    const [, word, list, path] = statement.match(LINK) ?? [];
    const [, isExported, isDefault, name] = statement.match(DECLARATION) ?? [];
    const [, wholePath] = statement.match(EXPORT_ALL) ?? [];
    if (wholePath) {
      const origin = join(dirname(file), `${wholePath}.d.ts`);
      const names = parse(origin).exported;
      for (const linked of names) origins.set(linked, origin);
      exported.push(...names);
    } else if (word) {
      const names = list.replaceAll("type ", "").match(/\w+/g) ?? [];
      if (path) for (const linked of names) origins.set(linked, join(dirname(file), `${path}.d.ts`));
      if (word === "export") exported.push(...names);
    } else if (name) {
      const key = isDefault ? "default" : name;
      declared.set(key, [...(declared.get(key) ?? []), statement.replace(/^(export )?(default )?(declare )?/, "")]);
      if (isExported) exported.push(key);
    } else {
      throw new Error(`${file} has a statement of an unknown form: ${statement}`);
    }
  }
  return { declared, origins, exported };
}

/** The names that an entry exports, and every declaration that they lead to, whatever file it is in. */
export function surfaceOf(entry) {
  const reached = new Set();
  function visit(file, name) {
    const { declared, origins } = parse(file);
    if (origins.has(name)) return visit(origins.get(name), name);
    const text = declared.get(name)?.join("\n");
    if (text === undefined || reached.has(text)) return;
    reached.add(text);
    for (const word of new Set(text.match(/\b[A-Z]\w*/g))) visit(file, word);
  }
  const { exported } = parse(entry);
  for (const name of exported) visit(entry, name);
  return { names: exported.sort(), declarations: [...reached].sort() };
}
