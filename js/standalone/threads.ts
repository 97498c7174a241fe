// Gives an exported kernel workers, from a pool like the package's. A kernel with no parallel loop leaves this out.
import { type Cause, failureOfThreads } from "../runtime/fewer-threads.ts";
import { obstacleToThreads, WorkerPool } from "../runtime/worker-pool.ts";
import { launchFromText } from "../runtime/worker-thread.ts";
import type { Manifest } from "./manifest.ts";
import { type Code, type Instantiated, instantiate } from "./module.ts";
import { withSharedMemory } from "./shared-flag.ts";

let pool: WorkerPool | undefined;
/** The workers refer to a kernel's memory, so they are told when the kernel has been collected. */
let finalizer: FinalizationRegistry<number> | undefined;

/** Separate, so that the instance's closure holds nothing else. */
const waker = (id: number) => () => pool?.wake(id);

/** Gives the reason instead if the kernel cannot have workers. */
export async function startThreads(manifest: Manifest, code: Code, threads: number): Promise<Instantiated | Cause> {
  const obstacle = obstacleToThreads();
  if (obstacle) return obstacle;
  if (!(code instanceof Uint8Array)) return { reason: "threads need `wasm` as a URL or as bytes, not as a Module" };
  const wasm = withSharedMemory(code, true);
  if (!wasm) return { reason: "its module has no parallel loop" };
  try {
    const started = await instantiate(manifest, wasm, true);
    const { module, memory, instance } = started;
    // No file of workers is at hand, and naming one would make bundlers add code that an AudioWorklet cannot run.
    pool ??= new WorkerPool(launchFromText);
    const id = await pool.register({ module, memory, base: 0, bytes: manifest.memoryBytes, threads });
    instance.wakeWorkers = waker(id);
    finalizer ??= new FinalizationRegistry((orphan) => pool?.unregister(orphan));
    finalizer.register(instance, id);
    return started;
  } catch (error) {
    return failureOfThreads(error);
  }
}
