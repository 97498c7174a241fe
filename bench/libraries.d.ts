// The libraries of bench/package.json take 300 MB, and only `npm run bench` installs them. A tab imports them by
// their paths, and the runner's one is declared without types, so that `tsc` gives the same result without them.
declare module "wabt";
