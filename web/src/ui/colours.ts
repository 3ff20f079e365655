// Which colour a frame gets. The colours themselves are custom properties in styles/theme.css.
import type { Change } from "../analysis/change";
import type { Method } from "../data/model";

export const CATEGORY_TITLES = {
  application: "Application",
  framework: "Framework",
  generated: "Generated",
  native: "Native",
  kernel: "Kernel",
  other: "Other",
};
export type Category = keyof typeof CATEGORY_TITLES;

export function categoryOf({ kind, framework }: Method): Category {
  switch (kind) {
    case "managed":
    case "script":
      return framework ? "framework" : "application";
    case "dynamic":
    case "stub":
      return "generated";
    case "native":
    case "stripped":
      return "native";
    case "kernel":
      return "kernel";
    default:
      return "other";
  }
}

export const CHANGE_TITLES = {
  new: "New",
  more: "More",
  noise: "Within noise",
  less: "Less",
  vanished: "Vanished",
};
export type Direction = keyof typeof CHANGE_TITLES;

export function directionOf({ status, delta, withinNoise }: Change): Direction {
  if (withinNoise) return "noise";
  if (status !== "changed") return status;
  return delta > 0 ? "more" : "less";
}
