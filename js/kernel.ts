// A kernel as users get it.
import { ARRAYS, copyBytes, type Data, holds, zeros } from "./dtype.ts";
import { NestlingError } from "./error.ts";
import { toWarning } from "./report.ts";
import type { Engine } from "./runtime/engine.ts";
import { show } from "./show.ts";
import type { Diagnostic, Kernel, Tensor } from "./types.ts";

/** Only workers keep an engine from being collected with its kernel. */
let dropped: FinalizationRegistry<Engine> | undefined;

interface Live {
  engine: Engine;
  inputs: Kernel["inputs"];
  outputs: Kernel["outputs"];
  warnings: Diagnostic[];
}

const byName = (tensors: ReadonlyMap<string, Tensor>) => Object.freeze(Object.fromEntries(tensors)) as Kernel["inputs"];

/** Fills inputs from tensors that are known to have their dtypes and shapes. */
export function fillInputs(kernel: Pick<Kernel, "inputs">, tensors: Record<string, Tensor>): void {
  for (const [name, { data }] of Object.entries(tensors)) copyBytes(data, kernel.inputs[name].data);
}

export class UserKernel implements Kernel {
  #state: Live | undefined;
  #prepared = false;

  constructor(engine: Engine) {
    const warnings = engine.warnings.map(toWarning);
    this.#state = { engine, inputs: byName(engine.inputs), outputs: byName(engine.outputs), warnings };
    dropped ??= new FinalizationRegistry((orphan) => orphan.release());
    if (engine.code.threads > 1) dropped.register(this, engine, this);
  }

  get #live(): Live {
    if (!this.#state) throw new NestlingError("input", "the kernel has been disposed of");
    return this.#state;
  }

  get inputs() {
    return this.#live.inputs;
  }

  get outputs() {
    return this.#live.outputs;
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

  prepare(): void {
    this.#prepared = false;
    this.#live.engine.prepare();
    this.#prepared = true;
  }

  run(): void {
    if (!this.#prepared) this.prepare();
    this.#live.engine.run();
  }

  read(name: string): Data;
  read<Into extends ArrayBufferView>(name: string, into: Into): Into;
  read(name: string, into?: ArrayBufferView): ArrayBufferView {
    const { inputs, outputs } = this.#live.engine;
    const tensor = outputs.get(name) ?? inputs.get(name);
    if (!tensor) {
      const hint = `the outputs are ${[...outputs.keys()].join(", ")}`;
      throw new NestlingError("input", `the kernel has no tensor ${show(name)}`, { hint });
    }
    const { dtype, data } = tensor;
    const copy = into ?? zeros(tensor).data;
    if (!holds(copy, dtype)) {
      throw new NestlingError("input", `${name} is ${dtype}, which takes a ${ARRAYS[dtype].name}, not ${show(into)}`);
    }
    if (copy.length !== data.length) {
      throw new NestlingError("shape", `${name} has ${data.length} elements, but the array for it has ${copy.length}`);
    }
    copyBytes(data, copy);
    return copy;
  }

  dispose(): void {
    dropped?.unregister(this);
    this.#state?.engine.release();
    this.#state = undefined;
  }
}
