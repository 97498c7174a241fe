// Declared without types, so that `tsc` gives the same result whether or not they are installed.
declare module "@huggingface/tokenizers";
declare module "jpeg-js";
