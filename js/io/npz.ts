// NumPy's .npz: a zip archive of .npy files.
import { type UnzipFileInfo, unzipSync } from "fflate";
import { NestlingError } from "../base/error.ts";
import { show } from "../base/show.ts";
import type { Tensor } from "../base/types.ts";
import { asBytes, type Bytes, badFile, byName, MAX_BYTES, numbersIn, startsWith } from "./bytes.ts";
import { crc32 } from "./crc32.ts";
import { readNpy } from "./npy.ts";

// Constants of the zip format.
const END_RECORD = 0x06054b50;
const END_RECORD_BYTES = 22;
const ZIP64_LOCATOR = 0x07064b50;
const ENTRY_RECORD = 0x02014b50;
const ENTRY_RECORD_BYTES = 46;
const STORED_OR_DEFLATED = [0, 8];

const damaged = (reason: string) => badFile(`the .npz file is damaged: ${reason}`);

function expectWithinLimit(bytes: number): void {
  if (bytes > MAX_BYTES) throw new NestlingError("limit", `the .npz file claims ${bytes} bytes; the limit is 2 GiB`);
}

/** Each entry's checksum, in order. fflate neither checks nor gives them, and damage would pass for data. */
function checksums(bytes: Uint8Array): number[] {
  const view = numbersIn(bytes);
  let end = bytes.length - END_RECORD_BYTES;
  while (end >= 0 && view.getUint32(end, true) !== END_RECORD) end--;
  if (end < 0) throw badFile(`the .npz file is cut short: it ends at byte ${bytes.length} with no directory`);
  const isZip64 = end >= 20 && view.getUint32(end - 20, true) === ZIP64_LOCATOR;
  let at = view.getUint32(isZip64 ? view.getUint32(end - 12, true) + 48 : end + 16, true);
  const sums = [];
  while (view.getUint32(at, true) === ENTRY_RECORD) {
    if (bytes[at + 8] & 1) throw badFile("the .npz file is encrypted", "unpack it with its password");
    sums.push(view.getUint32(at + 16, true));
    // fflate would call an impossible size mere damage. The largest value means that the size stands elsewhere.
    const size = view.getUint32(at + 24, true);
    if (size !== 0xffffffff) expectWithinLimit(size);
    at += [28, 30, 32].reduce((sum, field) => sum + view.getUint16(at + field, true), ENTRY_RECORD_BYTES);
  }
  return sums;
}

/** Whether an entry is a member, and not a folder or what macOS adds to an archive. */
function isMember({ name, compression }: UnzipFileInfo): boolean {
  if (name.endsWith("/") || /(^|\/)(__MACOSX\/|\.DS_Store$)/.test(name)) return false;
  if (STORED_OR_DEFLATED.includes(compression)) return true;
  throw badFile(`${show(name)} is packed by zip's method ${compression}`, "save it with numpy.savez_compressed");
}

function unzip(bytes: Uint8Array): [string, Uint8Array][] {
  const expected = new Map<string, number | undefined>();
  let [total, packedTotal, seen] = [0, 0, 0];
  try {
    const sums = checksums(bytes);
    const unpacked = unzipSync(bytes, {
      filter(entry) {
        const sum = sums[seen++];
        if (!isMember(entry)) return false;
        if (expected.has(entry.name)) throw badFile(`the .npz file holds ${show(entry.name)} twice`);
        total += entry.originalSize;
        expectWithinLimit(total);
        // fflate allocates what each entry claims, so entries that share bytes could make a small file take gigabytes.
        packedTotal += entry.size;
        if (packedTotal > bytes.length) throw damaged(`${show(entry.name)} overlaps another entry`);
        expected.set(entry.name, sum);
        return true;
      },
    });
    if (seen !== sums.length) throw damaged("its directory miscounts its entries");
    const files = Object.entries(unpacked);
    const changed = files.find(([name, file]) => crc32(file) !== expected.get(name));
    if (changed) throw damaged(`the checksum of ${show(changed[0])} is wrong`);
    return files;
  } catch (cause) {
    if (cause instanceof NestlingError) throw cause;
    const last = [...expected.keys()].pop();
    throw damaged(
      last === undefined ? "its directory points outside it" : `it cannot be unpacked from ${show(last)} on`,
    );
  }
}

function readMember(name: string, bytes: Uint8Array): Tensor | NestlingError {
  const hint = "save arrays with numpy.savez, a table as CSV";
  if (!name.endsWith(".npy")) return badFile(`the archive holds ${show(name)}, which is no .npy file`, hint);
  try {
    return readNpy(bytes);
  } catch (error) {
    if (!(error instanceof NestlingError)) throw error;
    return new NestlingError(error.kind, `in ${show(name)}: ${error.reason}`, { hint: error.hint });
  }
}

/**
 * The arrays of a file from `numpy.savez` or `savez_compressed`, by name. As in NumPy, a member that cannot be read,
 * such as one of text, only throws when it is used, unless there is no other.
 */
export function readNpz(file: Bytes): Record<string, Tensor> {
  const bytes = asBytes(file);
  if (!startsWith(bytes, "PK")) {
    const hint = startsWith(bytes, "\x93NUMPY") ? "it is a .npy file: use readNpy" : undefined;
    throw badFile("this is no .npz file: it does not start as a zip archive does", hint);
  }
  return byName(unzip(bytes).map(([name, entry]) => [name.replace(/\.npy$/, ""), readMember(name, entry)]));
}
