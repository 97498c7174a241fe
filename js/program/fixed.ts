// Notices when a kernel's fixed inputs may have changed.
import type { Tensor } from "../base/types.ts";

/** A separate object, so that the getters of `inputs` do not keep a dropped kernel alive. */
export interface Preparation {
  isCurrent: boolean;
}

/** Code that gets a fixed input may be about to change it, so its getter makes the next run prepare again. */
export function watchedInputs(
  tensors: Iterable<readonly [string, Tensor]>,
  ports: readonly { name: string; fixed: boolean }[],
  preparation: Preparation,
): Readonly<Record<string, Tensor>> {
  const inputs = Object.fromEntries(tensors);
  for (const { name } of ports.filter(({ fixed }) => fixed)) {
    const tensor = inputs[name];
    Object.defineProperty(inputs, name, {
      get() {
        preparation.isCurrent = false;
        return tensor;
      },
    });
  }
  return Object.freeze(inputs);
}
