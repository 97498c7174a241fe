// What `nestling` and `nestling/slim` export beside `compile`.
export { NestlingError } from "./error.ts";
export type {
  CompileOptions,
  Description,
  Diagnostic,
  DType,
  ErrorKind,
  Input,
  Kernel,
  KernelOptions,
  Options,
  Program,
  Progress,
  Signature,
  Tensor,
  Tuned,
  TuneOptions,
} from "./types.ts";
