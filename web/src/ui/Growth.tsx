// What a comparison is usually asked for: the methods that grew most.
import { useMemo } from "preact/hooks";
import { weighUserCode } from "../analysis/methods";
import { isUserCode } from "../data/model";
import { ChangeText, MethodName } from "./parts";
import type { Analysis, Part, ViewProps } from "./use-analysis";

const SHOWN = 4;

/** The user's own methods count with the libraries that they call, where a regression mostly shows, and come first. */
function grownMethods({ tree, current, baseline, changeOfMethod }: Analysis) {
  const [before, after] = [baseline ?? current, current].map(({ nodes }) => weighUserCode(tree, nodes));
  return tree.methods
    .map((_, method) => {
      const withLibraries = after[method] - before[method];
      const self = changeOfMethod("self", method);
      const total = changeOfMethod("total", method);
      // Not one that merely calls other code of the user's that grew.
      const isTotal = withLibraries > total.delta / 2 && total.delta > 1.1 * Math.max(0, self.delta);
      const part: Part = isTotal ? "total" : "self";
      return {
        method,
        part,
        isUsers: Number(isUserCode(tree.methods[method])),
        change: { self, total }[part],
      };
    })
    .filter(({ change }) => change.delta > 0 && !change.withinNoise)
    .sort((a, b) => b.isUsers - a.isUsers || b.change.delta - a.change.delta)
    .slice(0, SHOWN);
}

export function Growth({ analysis }: ViewProps) {
  const grown = useMemo(() => grownMethods(analysis), [analysis.current]);
  return (
    <section class="card growth" aria-label="Grew most">
      <h2>Grew most</h2>
      {grown.map(({ method, part, change }) => (
        <button
          key={method}
          aria-pressed={method === analysis.chosen}
          onClick={() => analysis.choose(method)}
        >
          <MethodName method={analysis.tree.methods[method]} />
          <span>
            <ChangeText {...{ analysis, change }} />
            {part === "total" && <small class="muted"> with its callees</small>}
          </span>
        </button>
      ))}
      {!grown.length && <p class="muted">No method grew by more than sampling noise.</p>}
    </section>
  );
}
