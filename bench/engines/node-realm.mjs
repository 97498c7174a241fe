// A process that stands for a page. It calls the functions of page/ that node.mjs asks for.

process.on("message", async (/** @type {import("./call-in-page.mjs").Call} */ { module, name, args }) => {
  try {
    process.send?.({ result: await (await import(`../page/${module}.mjs`))[name](...args) });
  } catch (error) {
    process.send?.({ error: error instanceof Error ? error.message : String(error) });
  }
});

// A library's workers would keep the process alive after the runner has gone.
process.on("disconnect", () => process.exit());
