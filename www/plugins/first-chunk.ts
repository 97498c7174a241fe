// Keeps all that the page needs for its first result in one file, which compresses better than thirty small ones.

import type { Plugin, Rolldown } from "vite";

const START = "/src/shell/start.tsx";

/** The package's module for the playground re-exports much, and the first result needs only two parts of it. */
const PACKAGE = { entry: "/js/playground.ts", needed: /\/js\/(tensor\/dtype|compiler\/unpack)\.ts$/ };

/**
 * A bundler never splits one file, and the editor's history is in the same file as its other commands. Those come from
 * a second copy, under this name, so that they and the libraries that only they use can be fetched later.
 */
const COMMANDS = { late: "virtual:editing-commands", file: "@codemirror/commands" };
const ONLY_FOR_LATE_COMMANDS = /node_modules\/(@codemirror\/language|@lezer)\//;

export function firstChunk(): Plugin {
  let members = new Set<string>();
  return {
    name: "first-chunk",
    config() {
      const groups = [{ name: "page", test: (id: string) => members.has(id), includeDependenciesRecursively: false }];
      return { build: { rolldownOptions: { preserveEntrySignatures: false, output: { codeSplitting: { groups } } } } };
    },
    async resolveId(id) {
      if (id !== COMMANDS.late) return;
      const file = await this.resolve(COMMANDS.file);
      return this.environment.mode === "dev" ? file : `${file?.id}?late`;
    },
    // Lezer does not declare that importing it has no effect, so the first copy of the commands would fetch it.
    transform: (_code, id) => (ONLY_FOR_LATE_COMMANDS.test(id) ? { moduleSideEffects: false } : undefined),
    buildEnd(this: Rolldown.PluginContext) {
      const ids = [...this.getModuleIds()];
      const importsOf = (id: string) => {
        const imported = this.getModuleInfo(id)?.importedIds ?? [];
        return id.endsWith(PACKAGE.entry) ? imported.filter((file) => PACKAGE.needed.test(file)) : imported;
      };
      const reached = (roots: string[]) => {
        const found = new Set(roots);
        for (const id of found) for (const next of importsOf(id)) found.add(next);
        return found;
      };
      // What the boot script or the manual shares with the page stays apart, or they would load all of it.
      const shared = reached(ids.filter((id) => this.getModuleInfo(id)?.isEntry));
      members = new Set(
        [...reached(ids.filter((id) => id.endsWith(START)))].filter(
          (id) => !shared.has(id) && !ONLY_FOR_LATE_COMMANDS.test(id),
        ),
      );
    },
  };
}
