/** Whether this is a frame in someone's page. It then runs on one thread, and leaves the visitor's saved work alone. */
export const isEmbedded = new URLSearchParams(location.search).has("embed");
