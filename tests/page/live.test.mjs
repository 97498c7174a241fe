// Live programs, with Chromium's fake camera and microphone.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { FAKE_DEVICES } from "../../scripts/lib/browser.mjs";
import { importPageCode } from "../../scripts/lib/page-code.mjs";
import { usePlayground } from "./support.mjs";

const { applied, bind, readBindings } = await importPageCode("live/bindings.ts", "source/edits.ts");
const open = usePlayground({ args: FAKE_DEVICES });

/** In the page: keeps every track that it captures, and listens to what reaches the speakers. */
function watchDevices() {
  const [capture, connect] = [MediaDevices.prototype.getUserMedia, AudioNode.prototype.connect];
  globalThis.tracks = [];
  MediaDevices.prototype.getUserMedia = async function (constraints) {
    const stream = await capture.call(this, constraints);
    tracks.push(...stream.getTracks());
    return stream;
  };
  AudioNode.prototype.connect = function (target) {
    if (target instanceof AudioDestinationNode)
      globalThis.ear = connect.call(this, new AnalyserNode(this.context, { fftSize: 8192 }));
    return connect.call(this, target);
  };
}

let it;
beforeEach(async () => {
  it ??= await open({ fragment: "#new", prepare: (page) => page.addInitScript(watchDevices) });
});

const shows = (text) => it.sees(it.page.locator(".single strong"), text);
const shown = async () => Number(await it.page.locator(".single strong").innerText());
const trackStates = () => it.page.evaluate(() => tracks.map(({ readyState }) => readyState));

/** Waits for a pixel of the moving picture whose colour passes the test. */
const pixel = (x, y, holds) =>
  it.page.waitForFunction(
    `(${holds})(document.querySelector(".live-screen canvas")?.getContext("2d").getImageData(${x}, ${y}, 1, 1).data ?? [])`,
  );

async function pause() {
  await it.button("Pause").click();
  await it.page.locator("[aria-label$='.npy']:enabled").waitFor();
}

test("a binding is a comment, which is read, written and removed", () => {
  const clock = { name: "t", role: "input", dtype: "f32", shape: [], bytes: 4 };
  const edited = (source, link) => applied(source, [bind(source, "t", link)]);
  assert.equal(edited("input t: f32\nx", "clock"), "input t: f32  # live: clock\nx");
  assert.equal(edited("input t: f32; x", "clock"), "input t: f32  # live: clock\n x");
  assert.equal(edited(edited("input t: f32 # why", "clock"), null), "input t: f32 # why");
  assert.equal(edited("input t: f32 # live: clock in seconds", null), "input t: f32  # in seconds");
  assert.deepEqual([...readBindings("input t: f32 #live:clock", [clock]).bindings], [["t", "clock"]]);
  assert.match(readBindings("input t: f32 # live: camera", [clock]).refusals[0], /`t` is `f32`, but `camera` takes/);
  assert.match(readBindings("input t: f32 # live: tea", [clock]).refusals[0], /one of clock, pointer/);
});

test("a slider has its sample's range, and neither it nor a switch compiles", async () => {
  const source =
    "size N = 5\ninput k: i32 ~ uniform(-2, 2 * N)\ninput flip: bool ~ false\noutput y = -k if flip else k";
  await it.run(source);
  await it.page.locator("[aria-label='Value of k']:enabled").press("End");
  await shows(/^9$/);
  await it.page.getByRole("switch", { name: "flip" }).press("Space");
  await shows(/^-9$/);
  await it.page.getByRole("slider", { name: "Value of k" }).press("Home");
  await shows(/^2$/);
  assert.equal(await it.source(), source);
  assert.equal(await it.button("Play").count(), 0);
});

test("state steps, plays, outlives a change of schedule, and resets", async () => {
  const source = "state n = zeros([8])\nn := n + 1\noutput y = mean(n)";
  await it.run(source);
  await it.button("Reset").click();
  await it.sees(it.region("Result"), "Run 1");
  await it.button("Step").click();
  await shows(/^2$/);
  await it.run(`${source}\nschedule n.set { unroll(i0) }`);
  await it.button("Step").click();
  await shows(/^3$/);
  await it.button("Play").click();
  await it.sees(it.region("Result"), /frames a second · kernel .* · page /);
  await it.enter(source);
  await it.sees(it.region("Time"), "Timed once paused");
  await pause();
  const runs = await shown();
  assert.ok(runs > 3);
  await it.sees(it.page.locator(".live-status"), new RegExp(`^Run ${runs.toLocaleString("en-US")} `));
  await it.expectAccessible();
  await it.button("Reset").click();
  await shows(/^1$/);
});

test("a run that fails pauses, and says why", async () => {
  await it.run("input X: f32[3]\nstate at = i32(-1)\nat := at + 1\noutput y = X[at]");
  await it.button("Play").click();
  await it.sees(it.page.locator(".live-problems"), /The run failed: .*3/);
  await it.button("Reset").click();
  await it.sees(it.region("Result"), "Run 1 ");
});

test("the pointer and the clock reach their inputs, by mouse and by keys", async () => {
  await it.run(`input p: f32[3] ~ 0  # live: pointer
input t: f32 ~ 0
output Y[y < 16, x < 16, c < 3] = u8(
  255 * (p[c] if c < 2 else p[2] * f32(t > 0)))`);
  await it.button("Bind").click();
  await it.page.getByRole("combobox", { name: "Bind t to" }).selectOption({ label: "the clock" });
  assert.match(await it.source(), /~ 0 {2}# live: clock\n/);
  await it.phase("done");
  await it.button("Play").click();
  const area = it.page.getByRole("application");
  await pixel(0, 0, (colour) => colour[3] === 255);
  const { x, y, width, height } = await area.boundingBox();
  await it.page.mouse.move(x + width / 4, y + (3 * height) / 4);
  await it.page.mouse.down();
  await pixel(3, 3, ([r, g, b]) => Math.abs(r - 64) < 3 && Math.abs(g - 191) < 3 && b === 255);
  await it.page.mouse.up();
  await area.press("Shift+ArrowRight");
  await pixel(3, 3, ([r, g, b]) => Math.abs(r - 153) < 2 && g === 127 && b === 0);
  await pause();
});

test("the camera starts on a click, fills any layout, and stops with its binding", async () => {
  const program = (type, read) => `input I: ${type} ~ 0  # live: camera
output Y[y < 48, x < 64, c < 3] = ${read}`;
  // The fake camera's picture is green.
  const isGreen = ([r, g, b]) => g > 100 && r < 60 && b < 60;
  await it.run(program("u8[48, 64, 4]", "I[y, x, c]"));
  assert.deepEqual(await trackStates(), []);
  await it.button("Camera off").click();
  await it.button("Camera on").waitFor();
  await pixel(62, 46, isGreen);
  await it.enter(program("f32[3, 96, 64]", "u8(255 * I[(c + 1) % 3, 2 * y + 1, x])"));
  await pixel(62, 46, ([r, g, b]) => r > 100 && g < 60 && b < 60);
  assert.deepEqual(await trackStates(), ["live"]);
  await it.run("output y = 1");
  assert.deepEqual(await trackStates(), ["ended"]);
});

test("the microphone is heard, the speakers are quiet and limited, and both stop when the program is left", async () => {
  await it.run(`input x: f32[300] ~ 0  # live: microphone
state loudest = f32(0)
state start = i32(0)
loudest := max(loudest, max(abs(x)))
output heard = i32(loudest > 0.01)
output y[n < 300] = 50 * sin(  # live: speakers
  2 * pi * ((start + n) % 32) / 32)
start := (start + 300) % 32`);
  await it.button("Microphone off").click();
  await shows(/^1$/);
  await it.button("Speakers off").click();
  const sound = await it.page.waitForFunction(() => {
    const [samples, levels] = [new Float32Array(8192), new Float32Array(4096)];
    ear.getFloatTimeDomainData(samples);
    ear.getFloatFrequencyData(levels);
    const peak = Math.max(...samples.map(Math.abs));
    return peak > 0.09 && { peak, period: Math.round(8192 / levels.indexOf(Math.max(...levels))) };
  });
  const { peak, period } = await sound.jsonValue();
  assert.ok(peak <= 0.1001, `the peak is ${peak}`);
  assert.equal(period, 32);
  await it.choose("Examples", "Scan");
  await it.page.waitForFunction(() => ear.context.state === "closed");
  assert.deepEqual(new Set(await trackStates()), new Set(["ended"]));
});

test("an open size is a slider, which data moves too, and one kernel serves both", async () => {
  const source = "size N = 8 from 1 to 40\ninput X: f32[N] ~ 1\noutput y = sum(X)\nschedule y {}";
  await it.run(source);
  await it.page.getByRole("slider", { name: "Open size N" }).press("End");
  await shows(/^40$/);
  await it.sees(it.page.getByRole("banner"), "same kernel, resized");
  await it.sees(it.loop("y", "r0"), /×N now 40/);
  await it.give("X", "5 6 7");
  await shows(/^18$/);
  await it.sees(it.page.getByRole("banner"), "same kernel, resized");
  assert.equal(await it.source(), source);
  await it.sees(it.page.getByRole("banner"), "saved in this browser");
  await it.page.reload();
  await shows(/^18$/);
});

test("the nest, Trace and Reduction show written loops", async () => {
  await it.run(`var U[i < 130] = i32(i)
for t < 2 while U[0] < 999 { U := U[::-1] + 1 }
var D = i32([1, 0, 0, 0])
for n < 3 { D[n + 1] := i32(sum(D)) }
output Y = U
output Z = D`);
  const nest = it.region("Loop nest");
  await it.sees(nest, /for t ×2 passes at most.*while .*swap U, U\.set/);
  await it.loop("", "t").click();
  await it.sees(it.page.getByRole("dialog"), "Each pass of for t needs the one before");
  await it.page.keyboard.press("Escape");
  await it.sees(await it.tab("Reduction"), /in pass n = \d/);
  const trace = await it.tab("Trace");
  const grid = (name) => trace.locator(".grid", { has: it.page.getByText(name, { exact: true }) });
  await trace.getByRole("combobox", { name: "Step by" }).selectOption({ label: "pass of t" });
  await it.button("Step forward").click();
  await trace.getByRole("combobox", { name: "Step by" }).selectOption({ label: "statement" });
  await it.button("Step forward").click();
  await it.sees(grid("U"), "swapped with U.set");
  await nest.locator(".swap.active").waitFor();
  await it.run("var D = i32([1, 0, 0, 0])\nfor n < 3 { D[n + 1] := i32(sum(D)) }\noutput Z = D");
  await grid("U").waitFor({ state: "detached" });
  await trace.getByRole("slider", { name: "Event" }).press("End");
  await it.sees(trace.locator(".cell-values"), /^1124$/);
  await it.page.close();
});
