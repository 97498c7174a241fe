// What differs between Node and browsers.

interface NodeModules {
  fs: typeof import("node:fs");
  os: typeof import("node:os");
  worker_threads: typeof import("node:worker_threads");
}

/** A module of Node, from 20.16 on. An `import` of one would trouble every bundler. */
export function nodeModule<Name extends keyof NodeModules>(name: Name): NodeModules[Name] | undefined {
  return globalThis.process?.getBuiltinModule?.(name) as NodeModules[Name] | undefined;
}

export function coreCount(): number {
  return globalThis.navigator?.hardwareConcurrency ?? nodeModule("os")?.availableParallelism() ?? 1;
}

/** The bytes at a URL or, in Node, at a path. */
export async function fetchBytes(location: string | URL): Promise<BufferSource> {
  const text = String(location);
  const fs = nodeModule("fs");
  if (fs && !/^(https?|data|blob):/.test(text)) {
    return fs.promises.readFile(text.startsWith("file:") ? new URL(text) : text);
  }
  const response = await fetch(text);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.arrayBuffer();
}
