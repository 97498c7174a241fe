import { reloadIsolated } from "./offline/isolate.ts";

if (!(await reloadIsolated())) {
  import("./shell/start.tsx")
    .then(({ start }) => start())
    .catch((error: Error) => {
      document.body.textContent = `Nestling could not be loaded. Check the connection, and reload. (${error.message})`;
      throw error;
    });
}
