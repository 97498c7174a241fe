// The lessons. Their steps are loaded when one is opened.

export const LESSONS = [
  {
    id: "matmul",
    title: "Matmul: to full speed",
    summary: "From plain loops, one directive at a time",
    load: () => import("./matmul.ts"),
  },
  {
    id: "blur",
    title: "Blur: where to compute",
    summary: "Store it, inline it, or make it just in time",
    load: () => import("./blur.ts"),
  },
  {
    id: "sum",
    title: "Sum: lanes and rounding",
    summary: "How a sum is vectorized, and why its result moves",
    load: () => import("./sum.ts"),
  },
];

export const lessonLink = (id: string, at = 0) => `#lesson=${id}${at > 0 ? `/${at + 1}` : ""}`;
