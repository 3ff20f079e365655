import { render } from "preact";
import "../styles/theme.css";
import "../styles/page.css";

render(<h1>hotprobe</h1>, document.getElementById("app") ?? document.body);
