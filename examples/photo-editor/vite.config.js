import nestling from "nestling/vite";

// The editor asks for no threads, so it runs on any static host, without special headers.
const plugins = () => [nestling({ threads: 1 })];

// The kernels are imported by a worker, for which Vite has a list of plugins of its own.
export default { base: "./", plugins: plugins(), worker: { format: "es", plugins } };
