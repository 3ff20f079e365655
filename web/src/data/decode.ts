// Reads the payload that src/formats/html_payload.cpp writes; web/README.md describes it.
import type { Heap } from "./heap";
import type { EventName, Profile, Report, Series, Stacks } from "./model";

const VERSION = 2;

interface ProfileHeader extends Omit<Profile, "series"> {
  series: { event: EventName; thread: number; length: number; timeUnit: number }[];
}

interface Header extends Omit<Report, "stacks" | "profile" | "baseline"> {
  version: number;
  stackCount: number;
  leafCount: number;
  profiles: ProfileHeader[];
}

class Reader {
  private offset = 0;
  constructor(private readonly bytes: Uint8Array) {}

  unsigned(): number {
    let byte = this.bytes[this.offset++];
    if (byte < 0x80) return byte;
    // Values pass 32 bits, where the shift operators stop.
    let value = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = this.bytes[this.offset++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  signed(): number {
    const zigzag = this.unsigned();
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }

  text(): string {
    const length = this.unsigned();
    this.offset += length;
    return new TextDecoder().decode(this.bytes.subarray(this.offset - length, this.offset));
  }

  finished(): boolean {
    return this.offset === this.bytes.length;
  }
}

function readStacks(reader: Reader, count: number): Stacks {
  const stacks = { caller: new Int32Array(count), frame: new Int32Array(count), idle: new Uint8Array(count) };
  for (let id = 1; id < count; id++) stacks.caller[id] = id - reader.unsigned();
  for (let id = 1; id < count; id++) stacks.frame[id] = reader.unsigned();
  for (let id = 1; id < count; id++) stacks.idle[id] = reader.unsigned();
  return stacks;
}

function readLeaves(reader: Reader, count: number): Int32Array {
  const leaves = new Int32Array(count);
  for (let i = 0, stack = 0; i < count; i++) leaves[i] = stack += reader.unsigned();
  return leaves;
}

function readSeries(reader: Reader, header: ProfileHeader, leaves: Int32Array): Series[] {
  const all = header.series.map(({ event, thread, length }) => ({
    event,
    thread,
    time: new Float64Array(length),
    weight: new Float64Array(length),
    stack: new Int32Array(length),
    count: new Uint32Array(length),
    state: new Uint8Array(length),
    endpoint: new Int32Array(header.endpoints.length ? length : 0),
    request: new Int32Array(header.requests.length ? length : 0),
  }));
  for (const { stack } of all) for (let i = 0; i < stack.length; i++) stack[i] = leaves[reader.unsigned()];
  for (const { weight } of all)
    for (let i = 0, last = 0; i < weight.length; i++) weight[i] = last += reader.signed();
  all.forEach(({ event, time, weight }, index) => {
    const unit = header.series[index].timeUnit;
    for (let i = 0, last = 0; i < time.length; i++) {
      time[i] = last += reader.signed() * unit;
      if (event === "wall" && header.timed) last += weight[i];
    }
  });
  for (const { count } of all) for (let i = 0; i < count.length; i++) count[i] = reader.unsigned();
  for (const { state } of all) for (let i = 0; i < state.length; i++) state[i] = reader.unsigned();
  for (const { endpoint } of all) for (let i = 0; i < endpoint.length; i++) endpoint[i] = reader.unsigned();
  for (const { request } of all) for (let i = 0; i < request.length; i++) request[i] = reader.unsigned();
  return all;
}

export function decodePage(bytes: Uint8Array): Report | { heap: Heap } {
  const reader = new Reader(bytes);
  const header = JSON.parse(reader.text()) as Header | { heap: Heap };
  return "heap" in header ? header : readReport(reader, header);
}

export function decodeReport(bytes: Uint8Array): Report {
  const reader = new Reader(bytes);
  return readReport(reader, JSON.parse(reader.text()) as Header);
}

function readReport(reader: Reader, header: Header): Report {
  if (header.version !== VERSION) throw new Error(`its format is version ${header.version}, not ${VERSION}`);
  const stacks = readStacks(reader, header.stackCount);
  const leaves = readLeaves(reader, header.leafCount);
  const profiles = header.profiles.map((each) => ({ ...each, series: readSeries(reader, each, leaves) }));
  if (!reader.finished()) throw new Error("its tables do not match its length");
  return { ...header, stacks, profile: profiles[0], baseline: profiles.at(1) };
}
