// A value that is typed on the command line.
import { NestlingError } from "../base/error.ts";
import { show } from "../base/show.ts";
import { parseLists, parseScalar } from "../tensor/values.ts";

/** A scalar or nested lists of them, or nothing if the text is a file's name. */
export function parseLiteral(name: string, text: string): unknown {
  if (!/^\[.*\]$/s.test(text)) return parseScalar(text);
  try {
    return parseLists(text);
  } catch (cause) {
    throw new NestlingError("input", `the value of ${name}, ${show(text)}, is no list: check its brackets and commas`, {
      cause,
    });
  }
}
