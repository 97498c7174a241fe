// A program's text on its way through several changes to its schedule, which end up as one edit.

import { ChangeSet } from "@codemirror/state";
import {
  appendBlocks,
  appendDirective,
  applied,
  blockOf,
  blockText,
  type Change,
  removeBlock,
  removeDirective,
  type WrittenDirective,
  writtenBlocks,
} from "../../source/edits.ts";

export const directiveText = (name: string, parts: readonly (string | number)[]) => `${name}(${parts.join(", ")})`;

export class Draft {
  readonly text: string;
  readonly #changes: ChangeSet;

  constructor(text: string, changes = ChangeSet.empty(text.length)) {
    this.text = text;
    this.#changes = changes;
  }

  /** All that was done to it, in terms of the text that it began as. */
  get changes(): Change[] {
    const changes: Change[] = [];
    this.#changes.iterChanges(
      (from, to, _start, _end, insert) => changes.push({ from, to, insert: `${insert}` }),
      true,
    );
    return changes;
  }

  directivesOf(stage: string): WrittenDirective[] {
    return blockOf(this.text, stage)?.directives ?? [];
  }

  change(...changes: Change[]): Draft {
    return new Draft(applied(this.text, changes), this.#changes.compose(ChangeSet.of(changes, this.text.length)));
  }

  append(stage: string, directive: string): Draft {
    const block = blockOf(this.text, stage);
    if (block) return this.change(appendDirective(this.text, block, directive));
    return this.change(appendBlocks(this.text, [blockText(stage, [directive])]));
  }

  replace({ from, to }: WrittenDirective, insert: string): Draft {
    return this.change({ from, to, insert });
  }

  /** The directives must be in the order of the text. Taking the last first leaves the others where they are. */
  remove(directives: readonly WrittenDirective[]): Draft {
    return directives.reduceRight<Draft>((draft, written) => draft.change(removeDirective(draft.text, written)), this);
  }

  /** Takes out the blocks of these stages, or else all blocks. */
  removeBlocks(stages?: readonly string[]): Draft {
    const blocks = writtenBlocks(this.text).filter(({ stage }) => stages?.includes(stage) ?? true);
    return this.change(...blocks.map((block) => removeBlock(this.text, block)));
  }
}
