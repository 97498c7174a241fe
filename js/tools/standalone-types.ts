// The declaration file of an exported kernel. It imports nothing, so it holds wherever it is copied.
import type { Extent } from "../compiler/compiler.ts";
import { DTYPES } from "../tensor/dtype.ts";
import type { Exported } from "./standalone.ts";

const HEADING = "/** The types of a kernel, written by Nestling. The next build replaces this file. */";
/** How such a file began in the first release. */
const FIRST_HEADING = "/** A row-major view of the kernel's own memory. */";

/** Whether Nestling wrote this file, and so may overwrite it. */
export const isKernelTypes = (text: string) => text.startsWith(HEADING) || text.startsWith(FIRST_HEADING);

export function kernelTypes({ manifest: { ports, sizes, openSizes } }: Exported): string {
  const member = (name: string, type: string) => `    readonly ${JSON.stringify(name)}: ${type};\n`;
  const typeOf = (extent: Extent) => (typeof extent === "number" ? String(extent) : "number");
  const tensors = (role: "input" | "output" | "state") =>
    ports
      .filter((port) => port[role])
      .map(({ name, dtype, shape }) =>
        member(
          name,
          `Tensor<"${dtype}", readonly [${shape.map(typeOf).join(", ")}], ${DTYPES[dtype].arrayClass.name}>`,
        ),
      );
  const values = sizes.map(({ name, value }) => member(name, typeOf(value)));
  const open = openSizes.map(({ name }) => `${JSON.stringify(name)}?: number | undefined`).join("; ");
  return `${HEADING}

/** A row-major view of the kernel's own memory. */
export interface Tensor<DType, Shape, Data> {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly data: Data;
}

export interface Kernel {
  readonly inputs: {
${tensors("input").join("")}  };
  readonly outputs: {
${tensors("output").join("")}  };
  /** What it keeps from one run to the next. After the first run, it can be saved and restored. */
  readonly state: {
${tensors("state").join("")}  };
  readonly sizes: {
${values.join("")}  };
  /** How many it really uses. */
  readonly threads: number;
  /** Why it uses fewer threads than were asked for, if it does. */
  readonly warnings: readonly Warning[];
  /** Reads the inputs and writes the outputs. */
  run(): void;
  /** Gives open sizes other values. Take \`inputs\` and \`outputs\` anew afterwards. */
  resize(sizes: ${open ? `{ ${open} }` : "Record<string, never>"}): void;
  /** Call it after writing to a fixed input through a view that was kept from before a run. */
  prepare(): void;
  /** Makes the next run work out the first value of each state again. */
  reset(): void;
}

export interface Warning {
  readonly kind: "environment";
  readonly message: string;
  readonly reason: string;
  readonly hint: string | undefined;
}

/** The type of a \`Module\` is empty, so by itself it would let any mistaken options pass. */
export type Wasm = string | URL | ArrayBuffer | ArrayBufferView | (WebAssembly.Module & { wasm?: never; sizes?: never; threads?: never });

export interface LoadOptions {
  /** Takes the place of the kernel's own module. */
  wasm?: Wasm | undefined;
  sizes?: Partial<Kernel["sizes"]> | undefined;
  /** 1 by default. */
  threads?: number | "auto" | undefined;
}

/** Makes a kernel on a memory of its own. */
export function load(options?: LoadOptions | Wasm): Promise<Kernel>;
`;
}
