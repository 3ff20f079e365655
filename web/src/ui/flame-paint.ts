import type { Change } from "../analysis/change";
import type { Box, FlameNode } from "../analysis/flame";
import type { Method } from "../data/model";
import { categoryOf, directionOf } from "./colours";
import type { Brush } from "./hooks";
import type { Analysis } from "./use-analysis";

export const ROW_HEIGHT = 19;
const PADDING = 5;
const NARROWEST_LABEL = 36;

export interface Scene {
  rows: Box[][];
  zoomed: FlameNode;
  cursor: FlameNode | undefined;
  rootLabel: string;
  top: number;
  height: number;
}

/** The end of a name says most, so the namespace is dropped first, then the class. */
function fittingLabel(context: CanvasRenderingContext2D, method: Method, mark: string, room: number): string {
  const fits = (text: string) => context.measureText(mark + text).width <= room;
  const owner = method.name.slice(0, method.name.length - method.function.length);
  const withClass = (/[^.\\]*(<.*>)?(\.|::)$/.exec(owner.slice(-200))?.[0] ?? "") + method.function;
  const whole = [method.name, withClass, method.function].find(fits);
  if (whole !== undefined) return mark + whole;
  let length = Math.min(method.function.length, Math.floor(room / 5));
  while (length > 1 && !fits(`${method.function.slice(0, length)}…`)) length--;
  return length > 2 ? `${mark}${method.function.slice(0, length)}…` : "";
}

interface Look {
  colour: string;
  opacity: number;
  mark: string;
}

function changeLook(node: FlameNode, change: Change): Look {
  const colour = directionOf(change);
  const isGraded = colour === "more" || colour === "less";
  const opacity = isGraded ? Math.min(1, 0.4 + Math.abs(change.delta) / node.size) : 1;
  return { colour, opacity, mark: { new: "+ ", vanished: "− ", changed: "" }[change.status] };
}

function lookOf({ tree, baseline, matches, changeOfNode }: Analysis, node: FlameNode): Look {
  if (!node.parent) return { colour: "other", opacity: 1, mark: "" };
  // Slightly different shades keep neighbours apart.
  const shade = 0.2 * ((Math.imul(node.method, 0x9e3779b1) >>> 24) / 255);
  const opacity = shade + (tree.methods[node.method].kind === "stripped" ? 0.5 : 0.8);
  const look = baseline
    ? changeLook(node, changeOfNode(node))
    : { colour: categoryOf(tree.methods[node.method]), opacity, mark: "" };
  if (!matches) return look;
  if (!matches.methods[node.method]) return { ...look, opacity: 0.25 };
  return baseline ? look : { ...look, colour: "match", opacity: 1 };
}

export function paintFlames({ context, style }: Brush, analysis: Analysis, scene: Scene): void {
  const colours = new Map<string, string>();
  const colour = (name: string) => colours.get(name) ?? colours.set(name, style(name)).get(name) ?? "";
  context.font = `12px ${style("sans")}`;
  // Without ligatures, which would turn 0x4b into 0×4b.
  context.textRendering = "optimizeSpeed";
  context.textBaseline = "middle";
  context.strokeStyle = colour("text");

  const first = Math.floor(scene.top / ROW_HEIGHT);
  for (const row of scene.rows.slice(first, first + Math.ceil(scene.height / ROW_HEIGHT) + 1)) {
    for (const { node, x, width } of row) {
      const y = node.depth * ROW_HEIGHT - scene.top;
      const look = lookOf(analysis, node);
      const opacity = node.depth < scene.zoomed.depth ? Math.min(0.45, look.opacity) : look.opacity;
      context.globalAlpha = opacity;
      context.fillStyle = colour(look.colour);
      // Whole pixels are sharp, and much quicker to fill.
      const left = Math.round(x);
      const filled = Math.max(1, Math.round(x + width) - left - (width > 3 ? 1 : 0));
      context.fillRect(left, y, filled, ROW_HEIGHT - 1);

      if (width >= NARROWEST_LABEL) {
        const label = node.parent
          ? fittingLabel(context, analysis.tree.methods[node.method], look.mark, width - 2 * PADDING)
          : scene.rootLabel;
        context.globalAlpha = opacity < 0.3 ? 0.6 : 1;
        context.fillStyle = colour("box-text");
        context.fillText(label, x + PADDING, y + (ROW_HEIGHT + 1) / 2);
      }
      if (node === scene.cursor || node.method === analysis.chosen) {
        context.globalAlpha = node === scene.cursor ? 1 : 0.55;
        context.lineWidth = node === scene.cursor ? 2 : 1;
        const inset = context.lineWidth / 2;
        context.strokeRect(
          x + inset,
          y + inset,
          Math.max(1, width - 1 - 2 * inset),
          ROW_HEIGHT - 1 - 2 * inset,
        );
      }
    }
  }
}
