// The examples' own dependencies. They are installed here, so that the folders above can import "nestling" by name
// from within its checkout: npm ci --prefix examples/models/libraries
export { Tokenizer } from "@huggingface/tokenizers";
export { decode as decodeJpeg } from "jpeg-js";
