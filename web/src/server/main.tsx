import { render } from "preact";
import "../styles/theme.css";
import "../styles/page.css";
import "../styles/views.css";
import "../styles/answers.css";
import "./controls.css";
import "./layout.css";
import { Page } from "./Page";

const root = document.getElementById("app") ?? document.body;
root.replaceChildren();
render(<Page />, root);
