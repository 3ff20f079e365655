// run.js SCENARIO ADDRESS [ARGUMENT...]: plays a scenario, which also fails on any error, dialog or request.
import assert from "node:assert/strict";
import { answerScenarios } from "./answer-scenarios";
import { launch } from "./browser";
import { eventually, ReportPage } from "./report-page";
import { scenarios } from "./scenarios";
import { watch } from "./watch";

const [name, address, ...given] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const isAllowed = (url: string) =>
    url.split("#")[0] === address ||
    url.startsWith("data:") ||
    (address.startsWith("http:") && url.startsWith(address));
  const faults = watch(page, isAllowed);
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
    await { ...scenarios, ...answerScenarios }[name](new ReportPage(page), ...given);
    assert.deepEqual(faults, []);
  }
} finally {
  await browser.close();
}
