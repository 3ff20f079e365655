// The JSON of `hotprobe heap`, as far as the page shows it.

export interface HeapType {
  name: string;
  count: number;
  bytes: number;
  retained: number;
  root: boolean;
}

export interface HeapPaths {
  types: string[];
  unreachable: number;
  paths: { count: number; bytes: number; steps: { name: string; repeats: boolean; internal: boolean }[] }[];
}

export interface Heap {
  subject: string;
  objects: number;
  bytes: number;
  unreachable: { objects: number; bytes: number };
  notes: string[];
  types: HeapType[];
  holders: { name: string; retained: number; through: string }[];
  base?: { objects: number; bytes: number };
  growth?: { name: string; count: number; bytes: number; count_change: number; bytes_change: number }[];
  why?: HeapPaths;
  largest?: HeapPaths[];
}
