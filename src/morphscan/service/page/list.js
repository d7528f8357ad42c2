// The list of cases. Only rows near the visible ones exist, so its length costs nothing. It is one tab stop.
import { $, element, setText } from "./dom.js";
import { choose, isDecided, state, stateOf, step } from "./state.js";
import { STATES, VERDICTS, scoreWords } from "./words.js";

// Rows kept above and below the visible ones, so that fast scrolling meets no gap.
const SPARE_ROWS = 40;
// A row stays the same element while it is in range: a click that spans a redraw is then not lost.
const rows = new Map();
let revealed = null;

const rowHeight = () => $("rows").offsetHeight / state.cases.length;

export function drawList() {
  const { cases, current } = state;
  $("list").hidden = !cases.length;
  $("rows").style.setProperty("--count", cases.length);
  const place = cases.indexOf(current);
  if (current && (revealed?.item !== current || revealed.place !== place)) reveal(place);
  revealed = { item: current, place };
  $("list").setAttribute("aria-activedescendant", current ? `row-${place}` : "");
  drawRows({ refill: true });
  setText($("status"), summary());
}

function reveal(place) {
  const [list, height] = [$("list"), rowHeight()];
  list.scrollTop = Math.min(place * height, Math.max(list.scrollTop, (place + 1) * height - list.clientHeight));
}

// Scrolling changes no row that exists, so only a change of state has to `refill` them.
function drawRows({ refill }) {
  const [list, height] = [$("list"), rowHeight() || 1];
  const first = Math.max(0, Math.floor(list.scrollTop / height) - SPARE_ROWS);
  const last = Math.ceil((list.scrollTop + list.clientHeight) / height) + SPARE_ROWS;
  const wanted = state.cases.slice(first, last);
  for (const [item, row] of rows) {
    if (wanted.includes(item)) continue;
    row.remove();
    rows.delete(item);
  }
  wanted.forEach((item, offset) => {
    const isNew = !rows.has(item);
    if (isNew) rows.set(item, newRow(item));
    const [row, standing] = [rows.get(item), $("rows").children[offset]];
    if (row !== standing) $("rows").insertBefore(row, standing ?? null);
    if (isNew || refill) fillRow(row, item, first + offset);
  });
}

function newRow(item) {
  const cells = ["title", "score", "name", "mark"].map((className) => element("span", { className }));
  return element("div", { role: "option", onclick: () => choose(item) }, ...cells);
}

function fillRow(row, item, place) {
  const [title, score, name, mark] = row.children;
  const unseen = !item.seen && !isDecided(item) && stateOf(item) !== "waiting";
  Object.assign(row, {
    id: `row-${place}`,
    className: `${stateOf(item)}${unseen ? " unseen" : ""}`,
    ariaSelected: String(item === state.current),
    ariaPosInSet: place + 1,
    ariaSetSize: state.cases.length,
  });
  row.style.setProperty("--place", place);
  setText(title, STATES[stateOf(item)].title);
  setText(score, scoreWords(item.result?.score));
  setText(name, item.result?.id ?? item.name.split(/[/\\]/).at(-1));
  setText(mark, item.saveProblem ? "Not saved" : (VERDICTS[item.verdict?.verdict] ?? (unseen ? "● Unseen" : "")));
}

function summary() {
  const { cases, reviewing } = state;
  if (!cases.length) return reviewing ? "" : "No photos yet.";
  const count = (...states) => cases.filter((item) => states.includes(stateOf(item))).length;
  const found = `${count("morph", "review")} flagged, ${count("not_assessed")} not assessed.`;
  const decided = cases.filter(isDecided).length;
  if (reviewing) return `${decided} of ${cases.length} decided. ${found}`;
  const failed = count("failed") ? ` ${count("failed")} could not be checked.` : "";
  return `${cases.length - count("waiting", "failed")} of ${cases.length} checked: ${found}${failed} ${decided} decided.`;
}

$("list").addEventListener("scroll", () => drawRows({ refill: false }));
addEventListener("resize", () => drawRows({ refill: false }));
$("list").addEventListener("keydown", (event) => {
  const page = Math.floor($("list").clientHeight / rowHeight());
  const distance = { PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
  if (distance === undefined) return;
  event.preventDefault();
  step(distance);
});
