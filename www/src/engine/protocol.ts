// The types of what the page and the compiler send each other. Those in wire.ts are generated from src/inspect.

import type { NestNode, ProgramRequest } from "./wire.ts";

export type * from "./wire.ts";

export type Sizes = ProgramRequest["sizes"];

export interface Request extends ProgramRequest {
  /** Changes whenever the data that the user has given does, so that no cached answer outlives that data. */
  data: number;
}

export type BufferNode = Extract<NestNode, { type: "buffer" }>;
export type LoopNode = Extract<NestNode, { type: "loop" }>;
export type StatementNode = Extract<NestNode, { type: "statement" }>;
