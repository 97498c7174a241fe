import { expose, transfer } from "comlink";
import { Encoder } from "modern-gif";

let encoder: Encoder | null = null;

const gif = {
  async add({ data, width, height }: ImageData, delay: number) {
    encoder ??= new Encoder({ width, height });
    await encoder.encode({ data, delay });
  },

  async finish() {
    if (!encoder) throw new Error("there is no frame");
    const file = await encoder.flush();
    return transfer(file, [file]);
  },
};

export type GifWorker = typeof gif;

expose(gif);
