// The public `Kernel`. It wraps an engine, calls `prepare` when a fixed input may have changed, and throws once it has
// been disposed of.

import { NestlingError } from "../base/error.ts";
import { show } from "../base/show.ts";
import type { Diagnostic, Kernel, Sizes, Tensor } from "../base/types.ts";
import { toWarning } from "../compiler/report.ts";
import { resetState } from "../runtime/buffers.ts";
import type { Engine } from "../runtime/engine.ts";
import { copyBytes, type Data, DTYPES, holds, zeros } from "../tensor/dtype.ts";
import { Preparation } from "./fixed.ts";

/**
 * Releases the engine of a threaded kernel that is collected without `dispose`, since the workers still refer to it.
 */
let finalizer: FinalizationRegistry<Engine> | undefined;

interface KernelState {
  engine: Engine;
  inputs: Kernel["inputs"];
  outputs: Kernel["outputs"];
  state: Kernel["state"];
  warnings: Diagnostic[];
}

/** Fills inputs from tensors that are known to have their dtypes and shapes. */
export function fillInputs(kernel: Pick<Kernel, "inputs">, tensors: Record<string, Tensor>): void {
  for (const [name, { data }] of Object.entries(tensors)) copyBytes(data, kernel.inputs[name].data);
}

export class UserKernel implements Kernel {
  #state: KernelState | undefined;
  readonly #preparation: Preparation;

  constructor(engine: Engine, freezes = false) {
    this.#preparation = new Preparation(freezes);
    this.#state = { engine, ...this.#views(engine), warnings: engine.warnings.map(toWarning) };
    finalizer ??= new FinalizationRegistry((orphan) => orphan.release());
    if (engine.code.threads > 1) finalizer.register(this, engine, this);
  }

  #views({ buffers, code }: Engine): Pick<Kernel, "inputs" | "outputs" | "state"> {
    return {
      inputs: this.#preparation.watch(buffers.inputs, code.ports) as Kernel["inputs"],
      outputs: Object.freeze(Object.fromEntries(buffers.outputs)) as Kernel["outputs"],
      state: Object.freeze(Object.fromEntries(buffers.state)) as Kernel["state"],
    };
  }

  get #live(): KernelState {
    if (!this.#state) throw new NestlingError("input", "the kernel has been disposed of");
    return this.#state;
  }

  get inputs() {
    return this.#live.inputs;
  }

  get outputs() {
    return this.#live.outputs;
  }

  get state() {
    return this.#live.state;
  }

  get sizes() {
    return this.#live.engine.sizes;
  }

  get warnings() {
    return this.#live.warnings;
  }

  get loops() {
    return this.#live.engine.code.text().loops;
  }

  get schedule() {
    return this.#live.engine.code.text().schedule;
  }

  get wasm() {
    return this.#live.engine.code.wasm;
  }

  get threads() {
    return this.#live.engine.code.threads;
  }

  resize(sizes: Partial<Sizes>): void {
    const state = this.#live;
    state.engine.resize(sizes);
    Object.assign(state, this.#views(state.engine));
  }

  prepare(): void {
    const { engine } = this.#live;
    this.#preparation.perform(() => engine.prepare());
  }

  run(): void {
    if (!this.#preparation.isCurrent) this.prepare();
    this.#live.engine.run();
  }

  reset(): void {
    resetState(this.#live.engine.buffers);
  }

  read(name: string): Data;
  read<Into extends ArrayBufferView>(name: string, into: Into): Into;
  read(name: string, into?: ArrayBufferView): ArrayBufferView {
    const { inputs, outputs, state } = this.#live.engine.buffers;
    const tensor = outputs.get(name) ?? inputs.get(name) ?? state.get(name);
    if (!tensor) {
      const hint = `the outputs are ${[...outputs.keys()].join(", ")}`;
      throw new NestlingError("input", `the kernel has no tensor ${show(name)}`, { hint });
    }
    if (this.#live.engine.code.ports.some((port) => port.fixed && port.name === name)) {
      this.#preparation.expectAvailable(name);
    }
    const { dtype, data } = tensor;
    const copy = into ?? zeros(tensor).data;
    if (!holds(copy, dtype)) {
      throw new NestlingError(
        "input",
        `${name} is ${dtype}, which takes a ${DTYPES[dtype].arrayClass.name}, not ${show(into)}`,
      );
    }
    if (copy.length !== data.length) {
      throw new NestlingError("shape", `${name} has ${data.length} elements, but the array for it has ${copy.length}`);
    }
    copyBytes(data, copy);
    return copy;
  }

  dispose(): void {
    finalizer?.unregister(this);
    this.#state?.engine.buffers.erase();
    this.#state?.engine.release();
    this.#state = undefined;
  }
}
