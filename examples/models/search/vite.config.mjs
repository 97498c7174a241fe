import nestling from "nestling/vite";

const plugins = () => [nestling({ threads: 1, freeze: true, types: false })];

export default {
  base: "./",
  build: { outDir: "../../../target/search", emptyOutDir: true },
  worker: { format: "es", plugins },
  // The dev server compiles a worker's imports with these.
  plugins: plugins(),
};
