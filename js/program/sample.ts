// Sample data for a program's inputs, which the compiler generates from a seed.
import type { Tensor } from "../base/types.ts";
import type { NamedType, Request } from "../compiler/compiler.ts";
import { viewOf } from "../tensor/dtype.ts";
import type { UserProgram } from "./program.ts";

interface SampleOptions extends Partial<Omit<Request, "source">> {
  seed?: number;
  /** Which inputs to sample; by default, all. */
  names?: readonly string[];
}

/** The seeded sample data that a program declares for its inputs. */
export function sampleInputs(program: UserProgram, options: SampleOptions = {}): Record<string, Tensor> {
  const { compiler, source, declarations } = program;
  const { sizes = {}, shapes = {}, seed = 0, names = declarations.map(({ name }) => name) } = options;
  const samples: (NamedType & { bytes: Uint8Array })[] = compiler.call(
    (glue) => glue.sample({ source, sizes, shapes }, [...names], seed),
    source,
  );
  return Object.fromEntries(samples.map((sample) => [sample.name, viewOf(sample, sample.bytes.buffer, 0)]));
}
