// More live kernels than a browser allows memories. It imports nothing, so that Node and a page can both run it.

const sourceFor = (i) => `input X: i32[N]
fixed input W: i32[3]
S = i32(sum(W))
output Y[i < 2] = X[N - 1] + S + i + ${i}
output calls += i32(1)
schedule S {}
schedule Y { parallel(i) }`;

const threadsFor = (i) => (i % 7 ? 1 : 2);
const viewsOf = ({ inputs, outputs }) => [...Object.values(inputs), ...Object.values(outputs)].map(({ data }) => data);

/**
 * Keeps the kernels of `count` programs, small and large, on one thread and on two. Now and then a larger one comes and
 * goes, of which a view is kept.
 */
export async function crowdScenario(compile, count = 1000) {
  const [kernels, leftovers] = [[], []];
  for (let i = 0; i < count; i++) {
    const program = await compile(sourceFor(i));
    kernels.push(await program.kernel({ sizes: { N: i % 10 ? 4 : 1 << 18 }, threads: threadsFor(i) }));
    if (i % 8) continue;
    const passing = await program.kernel({ sizes: { N: 1 << 19 } });
    leftovers.push(passing.outputs.Y.data);
    passing.run();
    passing.dispose();
  }
  for (const weight of [1, 2]) {
    for (const [i, { inputs }] of kernels.entries()) {
      inputs.X.data.fill(i * weight, -1);
      inputs.W.data.fill(weight);
    }
    for (const kernel of kernels) kernel.run();
  }
  const isRight = ({ outputs, threads }, i) =>
    outputs.Y.data[1] === 3 * i + 7 && outputs.calls.data[0] === 2 && threads === threadsFor(i);
  const buffers = kernels.flatMap((kernel) => [...new Set(viewsOf(kernel).map(({ buffer }) => buffer))]);
  const report = {
    wrong: kernels.length - kernels.filter(isRight).length,
    sharedBuffers: buffers.length - new Set(buffers).size,
    memoriesLeft: Array.from({ length: 8 }, () => new WebAssembly.Memory({ initial: 1 })).length,
  };
  for (const kernel of kernels) kernel.dispose();
  const isZero = (buffer) => !new Int32Array(buffer).some(Boolean);
  return { ...report, areZeroed: [...buffers, ...leftovers.map(({ buffer }) => buffer)].every(isZero) };
}

export const CROWD = { wrong: 0, sharedBuffers: 0, memoriesLeft: 8, areZeroed: true };
