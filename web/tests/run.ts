// run.js SCENARIO ADDRESS [ARGUMENT...]: plays a scenario, which also fails on any error, dialog or request.
import assert from "node:assert/strict";
import { launch } from "./browser";
import { eventually, ReportPage } from "./report-page";
import { scenarios } from "./scenarios";

const [name, address, ...given] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const faults: string[] = [];
  const isAllowed = (url: string) =>
    url.split("#")[0] === address ||
    url.startsWith("data:") ||
    (address.startsWith("http:") && url.startsWith(address));
  page.on("request", (request) => isAllowed(request.url()) || faults.push(`request: ${request.url()}`));
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
  page.on("dialog", (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  await page.goto(address);
  await page.locator("main, [role=alert]").waitFor();

  if (name === "policy") {
    // Asks for the test's own server, in the ways that injected code might.
    await page.evaluate(async (url) => {
      new Image().src = url;
      document.head.append(Object.assign(document.createElement("script"), { text: "alert(1)" }));
      await fetch(url).catch(() => undefined);
    }, given[0]);
    for (const refusal of [
      /image.*Content Security Policy/,
      /inline script.*Content Security Policy/,
      /onnect.*Content Security Policy/,
    ])
      await eventually(() => Promise.resolve(faults.join("\n")), refusal);
  } else {
    await scenarios[name](new ReportPage(page), ...given);
    assert.deepEqual(faults, []);
  }
} finally {
  await browser.close();
}
