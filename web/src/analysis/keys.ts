// Short names for methods in a URL. Unlike indexes, they stay valid when a report is made again.
import type { Method } from "../data/model";

// The keys that were handed out, which spares hashing every name after a click.
const known = new Map<string, number>();

export function methodKey(methods: Method[], method: number): string {
  const text = `${methods[method].module}!${methods[method].name}`;
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  const key = (hash >>> 0).toString(36);
  known.set(key, method);
  return key;
}

export function methodOfKey(methods: Method[], key: string): number | undefined {
  if (!known.has(key)) methods.some((_, method) => methodKey(methods, method) === key);
  return known.get(key);
}
