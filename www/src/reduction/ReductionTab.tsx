import "./reduction.css";
import type { StageInfo } from "../engine/protocol.ts";
import { follower } from "../engine/workers.ts";
import { picked } from "../state/links.ts";
import { current, isBroken, lastGood, type Version } from "../state/program.ts";
import { failedRun, result } from "../state/run.ts";
import { shownVersion, stepCaption } from "../state/steps.ts";
import { elementText, sizesText } from "../ui/format.ts";
import { useAnswer } from "../ui/hooks.ts";
import { NumberField } from "../ui/NumberField.tsx";
import { Select } from "../ui/Select.tsx";
import { cellWithin } from "../ui/shape.ts";
import { Explorer } from "./Explorer.tsx";
import { Feeds } from "./Feeds.tsx";
import { summaryOf, verbOf } from "./words.ts";

/** A quick answer is worth waiting for: its worker has the program compiled and its samples made. */
const PATIENCE_MILLISECONDS = 1500;

function Following({ version, stage, stages }: { version: Version; stage: StageInfo; stages: StageInfo[] }) {
  const pickedCell = stage.results.includes(picked.value?.tensor ?? "") ? picked.value?.cell : undefined;
  const wanted = cellWithin(pickedCell?.length ? pickedCell : stage.shape.map((extent) => extent >> 1), stage.shape);
  const step = stepCaption.value;
  const answer = useAnswer(
    async (signal) => {
      await follower.settle(PATIENCE_MILLISECONDS);
      signal.throwIfAborted();
      return {
        ...(await follower.ask((worker) => worker.follow(version.request, stage.name, wanted))),
        version,
        step,
        name: stage.name,
      };
    },
    [version, stage.name, wanted.join()],
  );

  const followed = answer.value?.name === stage.name ? answer.value : null;
  const shown = followed?.report.compiled.stages.find(({ name }) => name === stage.name) ?? stage;
  const cell = cellWithin(wanted, shown.shape);
  const outputs =
    followed?.outputs ?? (result.value && result.value.version === followed?.version ? result.value.outputs : []);
  const pick = (next: number[], { results } = stage) => {
    picked.value = { tensor: results[0], cell: next };
  };

  return (
    <div class={`reduction ${current.value ? "" : "outdated"}`} aria-busy={answer.isPending}>
      <div class="toolbar reduction-title">
        <h3>
          How <code>{elementText(stage.name, followed?.cell ?? cell)}</code> was {verbOf(stage.reducer ?? "")}
        </h3>
        {followed?.report.pass.map(([counter, value]) => (
          <code key={counter} class="pill" title="It runs in every pass of the loop. This is the pass that is shown.">
            in pass {counter} = {value}
          </code>
        ))}
        {followed?.step && <code class="pill">{followed.step}</code>}
        <p class="muted">{followed && summaryOf(followed.report)}</p>
        {stages.length > 1 && (
          <Select
            label="Which reduction"
            value={stage}
            options={stages.map((other) => [other, `${other.name}: ${other.reducer}`] as const)}
            onChange={(other) => pick([], other)}
          />
        )}
        {shown.axes.map((axis, at) => (
          <NumberField
            key={axis}
            name={axis}
            label={`Index ${axis}`}
            value={cell[at]}
            max={shown.shape[at] - 1}
            onChange={(next) => pick(cell.with(at, next))}
          />
        ))}
      </div>
      {followed?.outputs && (
        <p class="caption smaller">
          Too long to follow at the program’s own sizes, so this is the kernel for {sizesText(followed.request.sizes)}.
        </p>
      )}
      {followed ? (
        <>
          <Feeds
            report={followed.report}
            stage={shown}
            cell={followed.cell}
            output={outputs.find(({ name }) => name === stage.results[0])}
            onPick={pick}
          />
          <Explorer key={followed} followed={followed} stage={shown} outputs={outputs} />
        </>
      ) : (
        <p class="empty">{answer.error ? `It cannot be shown: ${answer.error}.` : "Following it through the loops…"}</p>
      )}
    </div>
  );
}

export function ReductionTab() {
  const version = shownVersion.value;
  if (!version)
    return <p class="empty">{isBroken.value ? "Reductions appear once the program compiles." : "Compiling…"}</p>;
  const reductions = version.compiled.stages.filter(({ reducer }) => reducer !== null);
  const stages = reductions.filter(({ shape, isInlined }) => !shape.includes(0) && !isInlined);
  const stage = stages.find(({ results }) => results.includes(picked.value?.tensor ?? "")) ?? stages.at(-1);
  const failed = failedRun.value;
  if (stage && failed?.version === lastGood.value)
    return <p class="empty">The run failed, so there is no result to follow: {failed.message}.</p>;
  if (stage) return <Following version={version} stage={stage} stages={stages} />;
  if (reductions.length > 0) return <p class="empty">This program’s reductions have no element to show.</p>;
  return (
    <p class="empty">
      This program has no reduction. Write one, such as <code>sum[k](X[i, k])</code>, to see how each element is
      reduced.
    </p>
  );
}
