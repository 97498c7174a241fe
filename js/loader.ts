// What the module that a plugin makes of a .nest file imports. It is not public.
export { resizeInPlace } from "./runtime/resize.ts";
export { loadKernel } from "./standalone/load.ts";
export { startThreads } from "./standalone/threads.ts";
