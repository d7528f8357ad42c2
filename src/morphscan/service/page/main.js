// The queue: taking files in, checking them two at a time, and listing them.
import { KeyNeeded, check, fetchModel, useKey } from "./api.js";
import { downloadCsv } from "./csv.js";
import { showDetail } from "./detail.js";
import { $, element } from "./dom.js";
import { STATES } from "./words.js";

const ORDER = Object.keys(STATES);
let items = [];
let waiting = [];
let chosen = null;
let running = 0;

function add(files) {
  for (const file of files) {
    const item = { file, state: "waiting", button: element("button", { type: "button" }) };
    item.row = element("li", {}, item.button);
    item.button.addEventListener("click", () => choose(item));
    label(item);
    items.push(item);
    waiting.push(item);
  }
  while (running < 2 && waiting.length) work();
  render();
}

async function work() {
  running++;
  for (let item; (item = waiting.shift()); ) {
    try {
      item.result = await check(item.file);
      item.state = item.result.decision;
      item.message = item.result.message;
    } catch (error) {
      item.state = "failed";
      item.message = error instanceof TypeError ? "The file or the server could not be reached. Add it again." : error.message;
      if (error instanceof KeyNeeded) $("key-form").hidden = false;
    }
    label(item);
    render();
  }
  running--;
}

function label({ button, state, result, file }) {
  button.className = state;
  button.replaceChildren(
    element("strong", {}, STATES[state].title),
    element("span", {}, result?.score?.toFixed(3) ?? ""),
    element("span", { className: "quiet" }, file.name),
  );
}

function choose(item) {
  chosen = item;
  render();
}

function render() {
  items.sort((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || (b.result?.score ?? 0) - (a.result?.score ?? 0));
  const current = chosen ?? items[0];
  const focused = document.activeElement;
  $("queue").replaceChildren(...items.map((item) => item.row));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const item of items) item.button.ariaCurrent = String(item === current);
  const count = (...states) => items.filter((item) => states.includes(item.state)).length;
  $("status").textContent = items.length
    ? `${items.length - count("waiting")} of ${items.length} done: ${count("morph", "review")} flagged, ${count("not_assessed", "failed")} not assessed.`
    : "No photos yet.";
  $("download").disabled = !items.length || count("waiting") > 0;
  $("clear").disabled = !items.length;
  showDetail(current);
}

async function showModel(problem = "") {
  try {
    const model = await fetchModel();
    $("model").textContent = `Model ${model.name} · ${model.hash.slice(0, 12)}`;
    $("key-form").hidden = true;
  } catch (error) {
    $("key-form").hidden = !(error instanceof KeyNeeded || problem);
    $("key-problem").textContent = problem;
  }
}

$("choose").addEventListener("click", () => $("files").click());
$("files").addEventListener("change", ({ target }) => {
  add([...target.files]);
  target.value = "";
});
addEventListener("paste", (event) => add([...event.clipboardData.files]));
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") add([...event.dataTransfer.files]);
  });
}
$("queue").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = items[items.findIndex((item) => item.button === event.target) + step];
  if (!next) return;
  event.preventDefault();
  choose(next);
  next.button.focus();
});
$("download").addEventListener("click", () => downloadCsv(items));
$("clear").addEventListener("click", () => {
  items = [];
  waiting = [];
  choose(null);
  $("choose").focus();
});
$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey($("key").value.trim());
  showModel("That key was not accepted.");
});
showModel();
