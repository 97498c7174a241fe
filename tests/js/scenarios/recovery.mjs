// Things go wrong, and the next call works. It imports nothing, so that Node and a page can both run it, and it must be
// the first to use the package there.

const DOUBLE = "size N = 64\ninput X: i32[N]\noutput Y[i] = X[i] * 2\nschedule Y { parallel(i) }";
/** `(module (func (export "trap") unreachable))` */
const TRAP = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 3, 2, 1, 0, 7, 8, 1, 4, 116, 114, 97, 112, 0, 0, 10, 5, 1, 3, 0, 0,
  11,
];

/** How a kernel's run goes, or the kind of the error on the way. */
async function outcome(getKernel) {
  try {
    const kernel = await getKernel();
    kernel.inputs.X.data.fill(21);
    kernel.outputs.Y.data.fill(0);
    kernel.run();
    const warnings = kernel.warnings.map(({ reason }) => `, as ${reason.split(": ")[1].replace(/\d+/, "N")}`);
    return `${[...new Set(kernel.outputs.Y.data)]} on ${kernel.threads}${warnings}`;
  } catch (error) {
    return `${error.name}: ${error.kind}`;
  }
}

async function patched(owner, name, replace, use) {
  const original = owner[name];
  owner[name] = replace(original);
  try {
    return await use();
  } finally {
    owner[name] = original;
  }
}

/** Gives a program, and `breakCompiler()`. The compiler's next call then traps midway, and corrupts its memory. */
async function breakableProgram(compile) {
  const { trap } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(TRAP))).exports;
  let memory;
  let isBroken = false;
  const watch = (instantiate) => async (module, imports) => {
    for (const functions of Object.values(imports)) {
      for (const [name, imported] of Object.entries(functions)) {
        functions[name] = (...args) => {
          if (!isBroken) return imported(...args);
          new Uint8Array(memory.buffer).fill(255);
          trap();
        };
      }
    }
    const instance = await instantiate(module, imports);
    ({ memory } = instance.exports);
    return instance;
  };
  const program = await patched(WebAssembly, "instantiate", watch, () => compile(DOUBLE));
  return { program, breakCompiler: () => (isBroken = true) };
}

/** Points the kernel's first input past the end of memory, so that whichever thread reads it traps. */
function misdirect(kernel) {
  const { buffer, byteOffset } = kernel.inputs.X.data;
  const words = new Uint32Array(buffer, 0, byteOffset / 4);
  const slot = words.lastIndexOf(byteOffset);
  words[slot] = 0xffff0000;
  return () => (words[slot] = byteOffset);
}

/** `Worker` is the platform's class. Gives what happened at each step. */
export async function recoveryScenario(compile, Worker) {
  const { program, breakCompiler } = await breakableProgram(compile);
  const singleThreaded = () => program.kernel();
  const threaded = () => program.kernel({ threads: 2 });
  const [older, olderThreaded] = [await singleThreaded(), await threaded()];
  const steps = {};

  breakCompiler();
  steps["the compiler traps"] = [
    await outcome(singleThreaded),
    await outcome(() => older),
    await outcome(singleThreaded),
  ];

  for (const kernel of [older, olderThreaded]) {
    const restore = misdirect(kernel);
    const trapped = await outcome(() => kernel);
    restore();
    steps[`a kernel on ${kernel.threads} traps`] = [trapped, await outcome(() => kernel)];
  }

  // A worker throws on a message that is null.
  const corrupt = (count) => (post) =>
    function (message) {
      post.call(this, count-- > 0 ? null : message);
    };
  const withBadMessages = (count) => patched(Worker.prototype, "postMessage", corrupt(count), () => outcome(threaded));
  steps["every worker fails"] = [
    await withBadMessages(Infinity),
    await outcome(() => olderThreaded),
    await outcome(threaded),
  ];
  steps["a worker fails"] = [await withBadMessages(1)];

  const large = () => program.kernel({ threads: 2, sizes: { N: 10_000_000 } });
  const refuse = (isRefused) => (Memory) =>
    new Proxy(Memory, {
      construct(_, [limits]) {
        if (isRefused(limits)) throw new RangeError("refused");
        return new Memory(limits);
      },
    });
  const without = (isRefused) => patched(WebAssembly, "Memory", refuse(isRefused), () => outcome(large));
  steps["memory is refused"] = [await without(() => true), await without(({ shared }) => shared), await outcome(large)];
  return steps;
}

export const RECOVERY = {
  "the compiler traps": ["NestlingError: limit", "42 on 1", "42 on 1"],
  "a kernel on 1 traps": ["NestlingError: runtime", "42 on 1"],
  "a kernel on 2 traps": ["NestlingError: runtime", "42 on 2"],
  "every worker fails": ["42 on 1, as a worker failed", "42 on 2", "42 on 2"],
  "a worker fails": ["42 on 2"],
  "memory is refused": [
    "NestlingError: limit",
    "42 on 1, as the engine refused N MiB of shared memory for the kernel",
    "42 on 2",
  ],
};
