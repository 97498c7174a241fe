import type { TensorInfo } from "../engine/protocol.ts";
import { changeSource } from "../source/editor.ts";
import { source } from "../state/program.ts";
import { Select } from "../ui/Select.tsx";
import { bind, type Link, linksFor, readBindings } from "./bindings.ts";

/** Chooses what a tensor is bound to, by editing its comment. There is none for a tensor that suits nothing. */
export function BindingSelect({ tensor }: { tensor: TensorInfo }) {
  const { name } = tensor;
  const links = linksFor(tensor);
  if (links.length === 0 || !bind(source.value, name, null)) return null;
  function choose(link: Link | null) {
    const change = bind(source.peek(), name, link);
    if (change) changeSource([change]);
  }
  return (
    <Select<Link | null>
      label={`Bind ${name} to`}
      isLabelShown
      value={readBindings(source.value, [tensor]).bindings.get(name) ?? null}
      options={[[null, "nothing"], ...links.map((link) => [link, `the ${link}`] as const)]}
      onChange={choose}
    />
  );
}
