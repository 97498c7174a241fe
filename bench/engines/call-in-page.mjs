/** @typedef {{ module: string, name: string, args: unknown[] }} Call */

/**
 * Calls a function of a module of page/. A browser's driver sends this to the page as text, so it can use no import of
 * its own.
 * @param {Call} call
 */
export const callInPage = async ({ module, name, args }) => (await import(`/bench/page/${module}.mjs`))[name](...args);
