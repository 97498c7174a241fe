import type { Diagnostic, ErrorKind } from "./types.ts";

type Details = Partial<Pick<Diagnostic, "hint" | "line" | "column" | "excerpt">> & { cause?: unknown };

/**
 * Each entry point bundles a copy of this class, so that none waits for a shared file. The mark makes `instanceof` work
 * across them.
 */
const MARK = Symbol.for("nestling.error");

/** Every failure of the package. */
export class NestlingError extends Error implements Diagnostic {
  override readonly name = "NestlingError";
  readonly kind: ErrorKind;
  readonly reason: string;
  readonly hint: string | undefined;
  readonly line: number | undefined;
  readonly column: number | undefined;
  readonly excerpt: string | undefined;

  /** @internal */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return MARK in Object(value);
  }

  /** @internal */
  get [MARK]() {
    return true;
  }

  /** Only the package makes these. */
  constructor(none: never);
  /** @internal */
  constructor(kind: ErrorKind, reason: string, details?: Details);
  constructor(kind: ErrorKind, reason = "", details: Details = {}) {
    const { hint, line, column, excerpt, cause } = details;
    const place = line === undefined ? "" : ` (line ${line}, column ${column})`;
    const lines = [reason + place, excerpt, hint && `hint: ${hint}`];
    super(lines.filter(Boolean).join("\n"), cause === undefined ? {} : { cause });
    this.kind = kind;
    this.reason = reason;
    this.hint = hint;
    this.line = line;
    this.column = column;
    this.excerpt = excerpt;
  }
}
