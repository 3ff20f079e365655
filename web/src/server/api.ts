// The routes of docs/openapi.json. Addresses are relative, so the page also works behind a proxy's prefix.
import { decodeReport } from "../data/decode";
import type { EventName, Report } from "../data/model";
import type { Period } from "./time";

export type Labels = Record<string, string>;
export type Parameters = [name: string, value: string | number][];

export interface Session {
  read: boolean;
  write: boolean;
  open: boolean;
}

export interface Service {
  name: string;
  processes: number;
  runtimes: string[];
  first: number;
  last: number;
}

export interface Process {
  labels: Labels;
  command: string;
  first: number;
  last: number;
}

export interface Processes {
  processes: Process[];
  labels: Record<string, string[]>;
}

export type Point = Record<EventName | "time" | "profiles" | "lost", number>;

export interface Points {
  step: number;
  unit: "nanoseconds" | "count";
  points: Point[];
  /** The heaviest first. */
  parts?: { value: string; points: { time: number; weight: number }[] }[];
}

export interface Mark {
  time: number;
  rule: string;
  cause: string;
}

export interface Rank {
  name: string;
  cores: number;
  version: string;
  former_version: string;
  growth?: number;
}

export interface Merged {
  report: Report;
  profiles: number;
  totalsOnly: boolean;
}

export interface Uploaded extends Period {
  service: string;
  profiles: number;
  duplicates: number;
  partial: boolean;
  labels: Labels;
}

/** Sent to the window when the server no longer takes the cookie. */
export const SIGNED_OUT = "hotprobe-signed-out";

export function labelParameters(name: string, labels: Labels): Parameters {
  return Object.entries(labels).map(([label, value]) => [name, `${label}=${value}`]);
}

export function selector(service: string, labels: Labels, { from, to }: Period): Parameters {
  return [["service", service], ...labelParameters("label", labels), ["from", from], ["to", to]];
}

export function queryOf(parameters: Parameters): string {
  return new URLSearchParams(parameters.map(([name, value]) => [name, String(value)])).toString();
}

export function addressOf(route: string, parameters: Parameters): string {
  return `api/v1/${route}?${queryOf(parameters)}`;
}

export async function ask(route: string, parameters: Parameters, options: RequestInit): Promise<Response> {
  const response = await fetch(addressOf(route, parameters), options).catch((cause: unknown) => {
    throw new Error(
      cause instanceof DOMException ? "the server does not answer" : "the server cannot be reached",
      { cause },
    );
  });
  if (response.ok) return response;
  if (response.status === 401 && route !== "session") dispatchEvent(new Event(SIGNED_OUT));
  // A proxy's answer need not be JSON.
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Error(error ?? `the server answered ${response.status}`);
}

export async function askJson<T>(route: string, parameters: Parameters, options: RequestInit): Promise<T> {
  return (await (await ask(route, parameters, options)).json()) as T;
}

export async function askMerged(route: string, parameters: Parameters, signal: AbortSignal): Promise<Merged> {
  const { body, headers } = await ask(route, [...parameters, ["format", "view"]], { signal });
  const inflated = new Response(body?.pipeThrough(new DecompressionStream("gzip")));
  return {
    report: decodeReport(new Uint8Array(await inflated.arrayBuffer())),
    profiles: Number(headers.get("Hotprobe-Profiles")),
    totalsOnly: headers.get("Hotprobe-Detail") === "totals",
  };
}
