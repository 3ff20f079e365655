import { type CallTree, ROOT, type TreeAmounts } from "./call-tree";

export interface Matches {
  /** Indexed by method. */
  methods: boolean[];
  /** The query looks like a regular expression but is not one. */
  invalid: boolean;
}

/** Text is looked for in any letter case; /text/ and /text/i are a regular expression. */
export function findMethods(tree: CallTree, query: string): Matches | undefined {
  const text = query.trim();
  if (!text) return undefined;
  const expression = /^\/(.+)\/[gimsu]*$/.exec(text)?.[1];
  try {
    const source = expression ?? text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const pattern = new RegExp(source, "i");
    return { methods: tree.methods.map(({ name }) => pattern.test(name)), invalid: false };
  } catch {
    return { methods: tree.methods.map(() => false), invalid: true };
  }
}

/** The share of the weight whose stack has a match anywhere. */
export function matchedShare(tree: CallTree, nodes: TreeAmounts, matches: Matches): number {
  const covered = new Uint8Array(tree.size);
  let matched = 0;
  for (let node = 1; node < tree.size; node++) {
    if (!covered[tree.parent[node]] && !matches.methods[tree.method[node]]) continue;
    covered[node] = 1;
    matched += nodes.self.weight[node];
  }
  return matched && matched / nodes.total.weight[ROOT];
}
