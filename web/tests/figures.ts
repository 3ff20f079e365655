// figures.js REPORT...: prints what the viewer's own code computes for each, unrounded, to be compared with the
// command line.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { CallTree, weighTree } from "../src/analysis/call-tree";
import { compare } from "../src/analysis/change";
import { hotStacks } from "../src/analysis/hot-stacks";
import { weighMethods } from "../src/analysis/methods";
import { amountsByStack } from "../src/analysis/selection";
import { decodeReport } from "../src/data/decode";
import type { EventName, Profile, Report } from "../src/data/model";

function figuresOf(report: Report, event: EventName) {
  const tree = new CallTree(report, { hideNative: false, hideFramework: false, collapseRecursion: false });
  const selection = { event, range: undefined, threads: [] };
  const weigh = (profile: Profile) =>
    weighMethods(tree, weighTree(tree, amountsByStack(profile, tree.nodeOfStack.length, selection)));
  const scale = report.scales[event];
  const after = weigh(report.profile);
  const before = report.baseline && weigh(report.baseline);
  const methods = tree.methods.flatMap(({ name, module }, i) => {
    if (!after.total.weight[i] && !before?.total.weight[i]) return [];
    const change = (part: "self" | "total") =>
      before &&
      scale &&
      compare(
        { weight: before[part].weight[i] * scale.factor, count: before[part].count[i] },
        { weight: after[part].weight[i], count: after[part].count[i] },
        scale,
        part,
        i,
      );
    return [
      {
        name,
        module,
        self: after.self.weight[i],
        total: after.total.weight[i],
        selfChange: change("self"),
        totalChange: change("total"),
      },
    ];
  });
  const stacks = hotStacks(report, tree, selection).map((stack) => ({
    ...stack,
    name: tree.methods[tree.method[stack.node]].name,
  }));
  return { methods, stacks };
}

const all = process.argv.slice(2).map((path) => {
  const payload = /id="payload"[^>]*>([^<]*)/.exec(readFileSync(path, "utf8"))?.[1] ?? "";
  const report = decodeReport(gunzipSync(Buffer.from(payload, "base64")));
  return Object.fromEntries(report.profile.events.map((event) => [event, figuresOf(report, event)]));
});
console.log(JSON.stringify(all));
