// Follows docs/tutorial.md from top to bottom in an empty folder, as a reader does.
//
// A block after "Save this as `NAME`:" is written to that file. A `sh` block is run, and a `text` block is what the
// command before it printed. Any other block fails the test, so that none goes unchecked.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { serve } from "../../scripts/lib/serve.mjs";
import { temporaryFolder, writeFiles } from "../js/helpers.mjs";
import { readPage } from "../js/manual.mjs";
import { exec, inEachBrowser, tarball } from "./support.mjs";

const BLOCK = /(?:Save this as `(?<file>\S+)`:\n\n)?^```(?<language>\w*)\n(?<code>.*?)^```/gms;
// npm warns of settings that it does not know, which is no part of what the commands print.
const env = {
  ...process.env,
  NO_COLOR: "1",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_loglevel: "error",
  npm_config_update_notifier: "false",
};

/** Gives what the commands print, on both streams. They must fail if, and only if, the page shows an error. */
async function runCommands(commands, cwd, shown = "") {
  const script = `exec 2>&1\n${commands.replaceAll("path/to/nestling", `'${dirname(tarball)}'`)}`;
  const { code = 0, stdout } = await exec("sh", ["-ec", script], { cwd, env }).catch((error) => error);
  assert.equal(code, shown.includes(" error: ") ? 1 : 0, `${commands}${stdout}`);
  return stdout;
}

/** `nestling play` runs until Ctrl-C, which a terminal sends to the whole process group. */
async function assertServesProgram(command, cwd) {
  const server = spawn("sh", ["-c", `exec 2>&1\n${command}`], { cwd, env, detached: true });
  const closed = once(server, "close");
  try {
    const [printed] = await once(server.stdout, "data");
    const response = await fetch(new URL("/opened.nest", String(printed).match(/http:\S+/)[0]));
    assert.equal(await response.text(), readFileSync(join(cwd, command.match(/\S+\.nest/)[0]), "utf8"));
  } finally {
    process.kill(-server.pid, "SIGINT");
    await closed;
  }
}

/** Presses the page's button once it works, and reports the red of four pixels across the square's left edge. */
const PRESS_BLUR = `<script type="module">
  const button = document.querySelector("button");
  while (!button.onclick) await new Promise((resume) => setTimeout(resume, 10));
  button.click();
  const { data } = document.querySelector("canvas").getContext("2d").getImageData(98, 120, 4, 1);
  globalThis.result = [...data].filter((_, offset) => offset % 4 === 0);
</script>`;

const skip = process.platform === "win32" && "its commands are for a POSIX shell";

test("the tutorial works as it is written", { skip }, async (context) => {
  const folder = join(temporaryFolder(), "tutorial");
  const [pack, ...blocks] = [...readPage("tutorial.md").matchAll(BLOCK)].map(({ groups }) => groups);
  // support.mjs has run this one already.
  assert.equal(pack.code, "npm pack\n");
  assert.ok(blocks[0].code.includes(basename(tarball)));
  mkdirSync(folder);

  while (blocks.length > 0) {
    const { file, language, code } = blocks.shift();
    if (file) {
      writeFiles(folder, { [file]: code });
    } else if (code.startsWith("npx nestling play ")) {
      await assertServesProgram(code, folder);
    } else {
      assert.equal(language, "sh", code);
      const shown = blocks[0]?.language === "text" ? blocks.shift().code : undefined;
      const printed = await runCommands(code, folder, shown);
      if (shown !== undefined) assert.equal(printed, shown, code);
    }
  }

  // Only what the tutorial says to publish, so the page cannot lean on the package.
  const site = temporaryFolder();
  cpSync(join(folder, "kernels"), join(site, "kernels"), { recursive: true });
  writeFiles(site, { "index.html": readFileSync(join(folder, "index.html"), "utf8") + PRESS_BLUR });
  const { url, close } = await serve(site, { headers: {} });
  context.after(close);
  await inEachBrowser(context, async ({ visit }) => assert.deepEqual(await visit(url), [0, 80, 160, 240]));
});
