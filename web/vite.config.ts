// The mode "server" gives server.html, server.js and server.css. Any other gives the report's viewer: index.html
// with viewer.js and viewer.css, and report.html, which holds the same script and styles.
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
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hotprobe</title>
<link rel="icon" href="${icon()}">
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

function icon(): string {
  return `data:image/svg+xml;base64,${readFileSync("src/ui/logo.svg").toString("base64")}`;
}

const inlineIcon: Plugin = {
  name: "inline-icon",
  transformIndexHtml: () => [{ tag: "link", attrs: { rel: "icon", href: icon() }, injectTo: "head" }],
};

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

export default defineConfig(({ mode }) => {
  const isServer = mode === "server";
  const name = isServer ? "server" : "viewer";
  return {
    base: "./",
    plugins: [isServer ? inlineIcon : singleFileReport],
    build: {
      target: "es2022",
      cssCodeSplit: false,
      modulePreload: false,
      reportCompressedSize: false,
      rollupOptions: {
        input: isServer ? "server.html" : "index.html",
        output: { entryFileNames: `${name}.js`, assetFileNames: `${name}[extname]` },
      },
    },
  };
});
