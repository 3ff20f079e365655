// What a comparison is usually asked for: the methods whose own weight grew most.
import { useMemo } from "preact/hooks";
import type { Report } from "../data/model";
import type { Update, ViewState } from "../state";
import { ChangeText, MethodName } from "../ui/parts";
import { useAnalysis } from "../ui/use-analysis";

const SHOWN = 4;

export function Growth({ report, state, update }: { report: Report; state: ViewState; update: Update }) {
  const analysis = useAnalysis(report, state, update);
  const grown = useMemo(
    () =>
      analysis.tree.methods
        .map((_, method) => ({ method, change: analysis.changeOfMethod("self", method) }))
        .filter(({ change }) => change.delta > 0 && !change.withinNoise)
        .sort((a, b) => b.change.delta - a.change.delta)
        .slice(0, SHOWN),
    [analysis.current],
  );
  return (
    <section class="card growth" aria-label="Grew most">
      <h2>Grew most</h2>
      {grown.map(({ method, change }) => (
        <button
          key={method}
          aria-pressed={method === analysis.chosen}
          onClick={() => analysis.choose(method)}
        >
          <MethodName method={analysis.tree.methods[method]} />
          <ChangeText {...{ analysis, change }} />
        </button>
      ))}
      {!grown.length && <p class="muted">No method grew by more than sampling noise.</p>}
    </section>
  );
}
