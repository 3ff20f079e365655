"""Opens a file in the real speedscope page, in Chromium, and reads its table of frames."""

import base64
import json
import re
from pathlib import Path

from rig import tools
from rig.child import Child

VERSION = "1.25.0"

# speedscope's own command hands a file to the page in this way: as a script that the page loads.
_LOADER = """
window.alert = (message) => console.log("TABLE " + btoa(JSON.stringify([["error", message]])));
speedscope.loadFileFromBase64(%s, "%s");
setInterval(() => {
  window.dispatchEvent(new KeyboardEvent("keypress", { key: "3" })); // the view with the table
  const cells = (row) => [...row.querySelectorAll("td")].map((cell) => cell.innerText);
  const hasShare = (row) => /^\\S+ \\(.*%%\\)$/.test(row[0]);
  const rows = [...document.querySelectorAll("tr")].map(cells).filter(hasShare);
  if (rows.length) console.log("TABLE " + btoa(unescape(encodeURIComponent(JSON.stringify(rows)))));
}, 100);
"""


def frames(path: Path) -> dict[str, str]:
    """The total of each frame in the profile that opens first, as it is shown: "1.20s (60%)"."""
    page = tools.installed(tools.CACHE / f"speedscope-{VERSION}/dist/release/index.html")
    folder = tools.scratch()
    loader = folder / "loader.js"
    loader.write_text(_LOADER % (json.dumps(path.name), base64.b64encode(path.read_bytes()).decode()))
    options = ["--headless", "--no-sandbox", "--enable-unsafe-swiftshader", "--use-angle=swiftshader"]
    options += ["--enable-logging=stderr", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,3000"]
    options += [f"--user-data-dir={folder}/user", f"{page.as_uri()}#localProfilePath={loader}"]
    with Child([tools.program("chromium"), *options]) as browser:
        while (line := browser.stderr.next()) is not None:
            if table := re.search(r'"TABLE ([^"]*)"', line):
                rows = json.loads(base64.b64decode(table[1]))
                assert rows[0][0] != "error", f"speedscope refused {path.name}: {rows[0][1]}"
                return {name.strip(): total for total, _, name in rows}
    raise AssertionError(f"Chromium ended early:\n{browser.stderr.text()}")
