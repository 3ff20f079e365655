import { useMemo } from "preact/hooks";
import type { Change } from "../analysis/change";
import { ChangeText, MethodName, Share } from "./parts";
import { type Column, Table } from "./Table";
import type { Analysis, Part, Side, ViewProps } from "./use-analysis";

const TITLES = { self: "Self", total: "Total" };

/** Real changes come before those within noise, and large ones first, whichever their sign. */
export function importance({ delta, withinNoise }: Change): number {
  return withinNoise ? -1 / Math.abs(delta) : Math.abs(delta);
}

function weightColumn(analysis: Analysis, side: Side, part: Part, id: string, title: string): Column<number> {
  const weights = side.methods[part].weight;
  return {
    ...{ id, title, kind: "figure" },
    value: (method) => weights[method],
    show: (method) => analysis.format(weights[method]),
  };
}

function figureColumns(analysis: Analysis, part: Part): Column<number>[] {
  const { current, baseline } = analysis;
  const weights = current.methods[part].weight;
  if (!baseline)
    return [
      {
        ...weightColumn(analysis, current, part, part, TITLES[part]),
        kind: "wide-figure",
        show: (method) => (
          <>
            {analysis.format(weights[method])} <Share share={weights[method] / current.weight} />
          </>
        ),
      },
    ];
  return [
    weightColumn(analysis, baseline, part, `${part}Before`, `${TITLES[part]} before`),
    weightColumn(analysis, current, part, `${part}After`, `${TITLES[part]} after`),
    {
      ...{ id: part, title: `${TITLES[part]} change`, kind: "wide-figure" },
      value: (method) => importance(analysis.changeOfMethod(part, method)),
      show: (method) => <ChangeText analysis={analysis} change={analysis.changeOfMethod(part, method)} />,
    },
  ];
}

export function MethodTable({ analysis }: ViewProps) {
  const { tree, current, baseline, matches } = analysis;
  const rows = useMemo(
    () =>
      [...tree.methods.keys()]
        .filter((method) => current.methods.total.weight[method] || baseline?.methods.total.weight[method])
        .filter((method) => !matches || matches.methods[method])
        .sort((a, b) => current.methods.total.weight[b] - current.methods.total.weight[a]),
    [current, matches],
  );
  const module = (method: number) => tree.methods[method].module;
  const columns: Column<number>[] = [
    {
      ...{ id: "name", title: "Method", kind: "name" },
      value: (method) => tree.methods[method].name.toLowerCase(),
      show: (method) => <MethodName method={tree.methods[method]} />,
    },
    ...figureColumns(analysis, "self"),
    ...figureColumns(analysis, "total"),
  ];
  if (!baseline) columns.push({ id: "module", title: "Module", kind: "text", value: module, show: module });
  return (
    <Table
      {...{ analysis, rows, columns }}
      label="Methods"
      defaultSort="self"
      isPicked={(method) => method === analysis.chosen}
      pick={analysis.choose}
    />
  );
}
