import type { EventName, Unit } from "./data/model";

const integers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function formatCount(count: number): string {
  return integers.format(count);
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

function threeDigits(value: number): string {
  return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

export function formatDuration(ns: number): string {
  if (ns === 0) return "0";
  if (ns < 999.5) return `${Math.round(ns)} ns`;
  if (ns < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
  if (ns < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
  if (ns < 59.95e9) return `${threeDigits(ns / 1e9)} s`;
  const seconds = Math.round(ns / 1e9);
  const minutes = Math.floor(seconds / 60);
  const twoDigits = (value: number) => String(value % 60).padStart(2, "0");
  if (minutes < 60) return `${minutes}m ${twoDigits(seconds)}s`;
  return `${Math.floor(minutes / 60)}h ${twoDigits(minutes)}m`;
}

function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  if (power === 0) return `${Math.round(bytes)} B`;
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

export function formatWeight(weight: number, unit: Unit): string {
  if (unit === "nanoseconds") return formatDuration(weight);
  return unit === "bytes" ? formatBytes(weight) : formatCount(weight);
}

export function formatShare(share: number): string {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(share * 100).toFixed(1)}%`;
}

export const EVENT_TITLES: Record<EventName, string> = {
  cpu: "CPU",
  wall: "Wall",
  alloc: "Allocations",
  lock: "Locks",
  exception: "Exceptions",
};

export function baseName(path: string): string {
  return path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
}
