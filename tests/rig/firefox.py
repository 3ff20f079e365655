"""Debian's Firefox, over WebDriver BiDi. Playwright drives only a build of its own."""

import asyncio
import json
import re
from typing import Any

from websockets.client import connect

from rig import tools
from rig.child import Child, wait_until

# Its calls home go to a closed port of this machine.
OFFLINE = {"type": 1, "http": "127.0.0.1", "http_port": 1, "ssl": "127.0.0.1", "ssl_port": 1}


class Firefox(Child):
    def __init__(self) -> None:
        folder = tools.scratch()
        lines = [
            f'user_pref("network.proxy.{name}", {json.dumps(value)});' for name, value in OFFLINE.items()
        ]
        (folder / "user.js").write_text("\n".join(lines))
        options = ["--headless", "--no-remote", "--profile", str(folder), "--remote-debugging-port", "0"]
        super().__init__([tools.program("firefox-esr"), *options], {"HOME": str(folder)})
        self.errors: list[str] = []
        address = wait_until(lambda: re.findall(r"ws://[\d.:]+", self.stderr.text()), "Firefox", step=0.1)[0]
        self._loop = asyncio.new_event_loop()
        self._socket = self._loop.run_until_complete(self._connect(address))
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._context = self._ask("browsingContext.create", type="tab")["context"]

    @staticmethod
    async def _connect(address: str) -> Any:
        return await connect(f"{address}/session")

    def _ask(self, method: str, **parameters: object) -> Any:
        self._loop.run_until_complete(
            self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        )
        while "id" not in (message := json.loads(self._loop.run_until_complete(self._socket.recv()))):
            self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _evaluate(self, script: str) -> Any:
        answer = self._ask(
            "script.evaluate", expression=script, target={"context": self._context}, awaitPromise=False
        )
        return answer["result"].get("value")

    def open(self, address: str) -> None:
        self._ask("browsingContext.navigate", context=self._context, url=address, wait="complete")

    def press(self, title: str) -> None:
        button = (
            f"[...document.querySelectorAll('button')].find(each => each.textContent == {json.dumps(title)})"
        )
        wait_until(lambda: bool(self._evaluate(f"!!{button} && ({button}.click(), true)")), title, step=0.05)

    def await_text(self, text: str) -> None:
        wait_until(
            lambda: text in self._evaluate("document.querySelector('main')?.textContent ?? ''"),
            text,
            step=0.05,
        )

    def close(self) -> None:
        self._loop.run_until_complete(self._socket.close())
        self._loop.close()
        super().close()
