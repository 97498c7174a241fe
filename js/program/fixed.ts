// Prepares a kernel when its fixed inputs may have changed, or only once if they are frozen.
import { NestlingError } from "../base/error.ts";
import type { Tensor } from "../base/types.ts";

type Ports = readonly { name: string; fixed: boolean }[];

/** An object of its own, so that the getters of `inputs` do not keep a dropped kernel alive. */
export class Preparation {
  isCurrent = false;
  readonly #freezes: boolean;
  #isFrozen = false;
  /** Why the one preparation of frozen inputs failed. It cannot be tried again, since it overwrites them. */
  #failure: unknown;

  constructor(freezes: boolean) {
    this.#freezes = freezes;
  }

  perform(prepare: () => void): void {
    if (this.#failure) throw this.#failure;
    if (this.#isFrozen) return;
    this.isCurrent = false;
    this.#isFrozen = this.#freezes;
    try {
      prepare();
    } catch (error) {
      if (this.#isFrozen) this.#failure = error;
      throw error;
    }
    this.isCurrent = true;
  }

  expectAvailable(name: string): void {
    if (!this.#isFrozen) return;
    const hint = "fill it before the first run, or leave out the option `freeze`";
    throw new NestlingError("input", `the fixed input ${name} is frozen, since the kernel has been prepared`, { hint });
  }

  /** Code that gets a fixed input may be about to change it, so its getter makes the next run prepare again. */
  watch(tensors: Iterable<readonly [string, Tensor]>, ports: Ports): Readonly<Record<string, Tensor>> {
    const inputs = Object.fromEntries(tensors);
    for (const { name } of ports.filter(({ fixed }) => fixed)) {
      const tensor = inputs[name];
      const get = () => {
        this.expectAvailable(name);
        this.isCurrent = false;
        return tensor;
      };
      Object.defineProperty(inputs, name, { get });
    }
    return Object.freeze(inputs);
  }
}
