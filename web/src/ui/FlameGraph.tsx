import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Box, findNode, type FlameNode, flameRoot, layOut } from "../analysis/flame";
import { methodKey } from "../analysis/keys";
import { isUserCode, type Method } from "../data/model";
import { formatShare, plural } from "../format";
import { CATEGORY_TITLES, categoryOf, CHANGE_TITLES } from "./colours";
import { paintFlames, ROW_HEIGHT } from "./flame-paint";
import { useCanvas, useSize } from "./hooks";
import { ChangeText, Legend, Tooltip } from "./parts";
import type { Analysis, ViewProps } from "./use-analysis";

/** How many of its callers stay in view above a box that was zoomed to. */
const CONTEXT_ROWS = 3;

/** A server's stacks begin with a screenful of runtime frames, so the graph opens at the user's own. */
function openingRow(rows: Box[][], methods: Method[], visibleRows: number): number {
  const isProminent = ({ node, width }: Box) =>
    node.parent && width > rows[0][0].width / 20 && isUserCode(methods[node.method]);
  const depth = rows.findIndex((row) => row.some(isProminent));
  return depth < visibleRows * 0.6 ? 0 : depth - Math.round(visibleRows * 0.3);
}

function NodeFigures({ analysis, node }: { analysis: Analysis; node: FlameNode }) {
  const { format, current, baseline } = analysis;
  if (baseline)
    return (
      <span class="figures">
        {format(node.baseline.weight)} → {format(node.amount.weight)} ·{" "}
        <ChangeText analysis={analysis} change={analysis.changeOfNode(node)} />
      </span>
    );
  return (
    <span class="figures">
      <b>{formatShare(node.amount.weight / current.weight)}</b> · {format(node.amount.weight)} ·{" "}
      {plural(node.amount.count, "sample")}
    </span>
  );
}

function FlameLegend({ analysis }: ViewProps) {
  const { tree, current, baseline } = analysis;
  const titles = useMemo(() => {
    if (baseline) return Object.entries(CHANGE_TITLES);
    const sampled = tree.methods.filter((_, method) => current.methods.total.weight[method] > 0);
    const present = new Set<string>(sampled.map(categoryOf));
    return Object.entries(CATEGORY_TITLES).filter(([category]) => present.has(category));
  }, [current]);
  return titles.length > 1 ? <Legend titles={titles} /> : null;
}

export function FlameGraph({ analysis }: ViewProps) {
  const { tree, current, baseline, state, update, format } = analysis;
  const scroller = useRef<HTMLDivElement>(null);
  const size = useSize(scroller);
  const [top, setTop] = useState(0);
  const [pointer, setPointer] = useState<{ x: number; y: number }>();
  const [wantedCursor, setCursor] = useState<FlameNode>();

  const root = useMemo(
    () => flameRoot({ tree, current: current.nodes, baseline: baseline?.nodes }, state.invert, analysis.root),
    [current, state.invert, analysis.root],
  );
  const zoomed = useMemo(() => findNode(tree, root, state.zoom), [root, state.zoom]);
  const rows = useMemo(() => layOut(zoomed, size.width), [zoomed, size.width]);
  const boxOf = (node: FlameNode | undefined) => rows[node?.depth ?? 0]?.find((box) => box.node === node);
  const cursor = wantedCursor && wantedCursor.depth < rows.length ? boxOf(wantedCursor)?.node : undefined;
  const rootName =
    analysis.root === undefined ? "all" : state.invert ? "with its callers" : "with its callees";
  const nameOf = (node: FlameNode) => (node.parent ? tree.methods[node.method].name : rootName);

  const rootLabel = `${rootName} · ${baseline ? `${format(root.baseline.weight)} → ` : ""}${format(root.amount.weight)}`;
  const canvas = useCanvas(
    size,
    (brush) => paintFlames(brush, analysis, { rows, zoomed, cursor, rootLabel, top, height: size.height }),
    [rows, top, cursor, analysis.matches, analysis.chosen],
  );

  const scrollTo = (y: number) => {
    scroller.current?.scrollTo({ top: y });
    setTop(scroller.current?.scrollTop ?? 0);
  };
  useLayoutEffect(() => {
    const isOpening = zoomed === root && !state.invert && analysis.root === undefined;
    scrollTo(
      ROW_HEIGHT *
        (isOpening ? openingRow(rows, tree.methods, size.height / ROW_HEIGHT) : zoomed.depth - CONTEXT_ROWS),
    );
  }, [zoomed, size.height > 0]);

  const nodeAt = ({ x, y }: { x: number; y: number }) => {
    const bounds = scroller.current?.getBoundingClientRect();
    if (!bounds) return undefined;
    const offset = x - bounds.left;
    const row = rows.at(Math.floor((y - bounds.top + top) / ROW_HEIGHT));
    return row?.find((box) => offset >= box.x && offset < box.x + box.width)?.node;
  };

  const zoomTo = (node: FlameNode | undefined) => {
    if (!node) return;
    const zoom = node.path.map(({ method }) => methodKey(tree.methods, method));
    update({ zoom, method: zoom.at(-1) ?? "" });
  };

  const moveCursor = (node: FlameNode | undefined) => {
    if (!node) return;
    setCursor(node);
    setPointer(undefined);
    const y = node.depth * ROW_HEIGHT;
    scrollTo(Math.min(y, Math.max(top, y + ROW_HEIGHT - size.height)));
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const at = cursor ?? zoomed;
    const row = rows[at.depth];
    const place = row.findIndex(({ node }) => node === at);
    const action = {
      ArrowUp: () => moveCursor(at.parent),
      ArrowDown: () => moveCursor(rows.at(at.depth + 1)?.find(({ node }) => node.parent === at)?.node),
      ArrowLeft: () => moveCursor(row[Math.max(0, place - 1)].node),
      ArrowRight: () => moveCursor(row.at(place + 1)?.node),
      Enter: () => zoomTo(at),
      Backspace: () => zoomTo(zoomed.parent),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };

  const hovered = pointer && nodeAt(pointer);
  const described = cursor ?? zoomed;
  return (
    <div class="flame">
      <div
        class="scroller"
        ref={scroller}
        tabIndex={0}
        role="application"
        aria-label="Flame graph"
        onScroll={({ currentTarget }) => setTop(currentTarget.scrollTop)}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: Math.max(rows.length, zoomed.depth + 1) * ROW_HEIGHT, minHeight: "100%" }}>
          <canvas
            ref={canvas}
            class={hovered ? "pointing" : ""}
            onMouseMove={({ clientX: x, clientY: y }) => setPointer({ x, y })}
            onMouseLeave={() => setPointer(undefined)}
            onClick={({ clientX: x, clientY: y }) => {
              setCursor(undefined);
              setPointer(undefined);
              zoomTo(nodeAt({ x, y }));
            }}
          />
        </div>
      </div>
      <div class="caption">
        {analysis.root !== undefined && (
          <button class="small active" onClick={() => update({ root: "", invert: false, zoom: [] })}>
            Whole graph
          </button>
        )}
        {zoomed !== root && (
          <button class="small" onClick={() => zoomTo(root)}>
            Reset zoom
          </button>
        )}
        {top >= ROW_HEIGHT && (
          <button class="small" onClick={() => scrollTo(0)}>
            ↑ {plural(Math.floor(top / ROW_HEIGHT), "frame")} above
          </button>
        )}
        <span class="described" role="status" aria-label="Current frame">
          <bdi>{nameOf(described)}</bdi> <NodeFigures analysis={analysis} node={described} />
        </span>
        <FlameLegend analysis={analysis} />
      </div>
      {hovered && (
        <Tooltip {...pointer}>
          <strong>{nameOf(hovered)}</strong>
          {hovered.parent && <span class="muted">{tree.methods[hovered.method].module}</span>}
          <NodeFigures analysis={analysis} node={hovered} />
        </Tooltip>
      )}
    </div>
  );
}
