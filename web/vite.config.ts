// One build gives two things: index.html with viewer.js and viewer.css, for a server, and report.html, which
// holds the same script and styles and is embedded in the binary.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

function hashSource(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

function reportTemplate(script: string, styles: string): string {
  if (/<\/script|<!--/i.test(script) || /<\/style/i.test(styles))
    throw new Error("the bundle holds text that would end its element in report.html");
  const policy = [
    "default-src 'none'",
    `script-src ${hashSource(script)}`,
    `style-src ${hashSource(styles)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ].join("; ");
  const icon = readFileSync("src/ui/logo.svg").toString("base64");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hotprobe</title>
<link rel="icon" href="data:image/svg+xml;base64,${icon}">
<style>${styles}</style>
<script type="module">${script}</script>
</head>
<body>
<div id="app"><noscript>This report needs JavaScript.</noscript></div>
<script id="payload" type="application/octet-stream">@PAYLOAD@</script>
</body>
</html>
`;
}

const singleFileReport: Plugin = {
  name: "single-file-report",
  enforce: "post",
  generateBundle(_options, bundle) {
    const script = bundle["viewer.js"];
    const styles = bundle["viewer.css"];
    if (script.type !== "chunk" || styles.type !== "asset") throw new Error("unexpected bundle layout");
    const source = reportTemplate(script.code, Buffer.from(styles.source).toString());
    this.emitFile({ type: "asset", fileName: "report.html", source });
  },
};

export default defineConfig({
  base: "./",
  plugins: [singleFileReport],
  build: {
    target: "es2022",
    cssCodeSplit: false,
    modulePreload: false,
    reportCompressedSize: false,
    rollupOptions: { output: { entryFileNames: "viewer.js", assetFileNames: "viewer[extname]" } },
  },
});
