// www/plugins/first-chunk.ts makes it.
declare module "virtual:editing-commands" {
  export * from "@codemirror/commands";
}
