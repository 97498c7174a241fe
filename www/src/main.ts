import { reloadIsolated } from "./offline/isolate.ts";
import { isEmbedded } from "./state/embedding.ts";

// A frame fetches nothing more until it is scrolled into view.
if (isEmbedded) {
  await new Promise((resolve) => {
    const onSight: IntersectionObserverCallback = (entries) =>
      entries.some((entry) => entry.isIntersecting) && resolve(null);
    new IntersectionObserver(onSight).observe(document.documentElement);
  });
}

if (isEmbedded || !(await reloadIsolated())) {
  import("./shell/start.tsx")
    .then(({ start }) => start())
    .catch((error: Error) => {
      document.body.textContent = `Nestling could not be loaded. Check the connection, and reload. (${error.message})`;
      throw error;
    });
}
