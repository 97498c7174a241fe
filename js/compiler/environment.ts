// Finds out why a JavaScript engine refuses a module. Its error messages rarely say, so this compiles two tiny modules
// that are known to be valid, one of them with SIMD, and sees which fails.
import { NestlingError } from "../base/error.ts";

const EMPTY_MODULE = [0, 97, 115, 109, 1, 0, 0, 0];
/** A module with one `i8x16.splat`. */
const SIMD_MODULE = [...EMPTY_MODULE, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11];

const OBSTACLES = {
  absent: {
    reason: "this engine has no WebAssembly",
    hint: "it may be turned off, as by Safari's Lockdown Mode or Node's --jitless",
  },
  forbidden: {
    reason: "this host forbids compiling WebAssembly",
    hint:
      "a content security policy must have 'wasm-unsafe-eval' in script-src. Where a host takes only modules that " +
      "were deployed with the code, make one with `nestling build`, and pass `load` its WebAssembly.Module",
  },
  noSimd: {
    reason: "this engine has no WebAssembly SIMD",
    hint: "it came with Chrome 91, Firefox 89 and Safari 16.4, and on x86 it needs a processor with SSE4.1",
  },
};

function compiles(module: number[]): boolean {
  try {
    new WebAssembly.Module(new Uint8Array(module));
    return true;
  } catch {
    return false;
  }
}

function findObstacle() {
  if (typeof WebAssembly === "undefined") return OBSTACLES.absent;
  if (!compiles(EMPTY_MODULE)) return OBSTACLES.forbidden;
  return compiles(SIMD_MODULE) ? undefined : OBSTACLES.noSimd;
}

/** The error that names the cause, if no kernel at all can run here. `cause` is the original failure. */
export function obstacleToWasm(cause: unknown): NestlingError | undefined {
  const obstacle = findObstacle();
  return obstacle && new NestlingError("environment", obstacle.reason, { hint: obstacle.hint, cause });
}
