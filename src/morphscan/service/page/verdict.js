// The examiner's verdict and note. A case counts as decided only once they are recorded.
import { RETRY_SECONDS, call } from "./api.js";
import { $, setText } from "./dom.js";
import { picturesOf } from "./pictures.js";
import { changed, choose, isDecided, nextUndecided, state, stateOf } from "./state.js";
import { VERDICTS } from "./words.js";

// A save that takes longer is shown as failed, and tried again.
const SAVE_SECONDS = 10;
// A note is saved after such a pause in her typing, and when she leaves it.
const TYPING_PAUSE_SECONDS = 2;
// Saves go out one after another, so that the last one made is the last one stored.
let saving = Promise.resolve();

function entryOf(item) {
  return item.draft ?? { verdict: item.verdict?.verdict ?? null, note: item.verdict?.note ?? "" };
}

export function drawVerdict() {
  const item = state.current;
  if (!item) return;
  const { verdict, note } = entryOf(item);
  for (const name of Object.keys(VERDICTS)) {
    $(name).ariaPressed = String(name === verdict);
    $(name).disabled = stateOf(item) === "waiting";
  }
  $("withdraw").disabled = !verdict;
  if ($("note").value !== note) $("note").value = note;
  $("saved").classList.toggle("problem", Boolean(item.saveProblem));
  setText($("saved"), savedWords(item));
}

function savedWords(item) {
  if (item.saveProblem) return `Not saved: ${item.saveProblem} Trying again.`;
  if (item.draft || !item.verdict) return "";
  const time = new Date(item.verdict.decided_at).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  const kept = state.reviewing ? `Saved by ${item.verdict.examiner}, ${time}.` : "Download the CSV to keep this.";
  return isDecided(item) && !nextUndecided() ? `${kept} Every case is decided.` : kept;
}

function edit(item, change) {
  item.draft = { ...entryOf(item), ...change };
}

function save(item) {
  saving = saving.then(async () => {
    const draft = item.draft;
    if (!draft) return;
    try {
      item.verdict = await record(item, draft);
      item.saveProblem = "";
      if (item.draft === draft) item.draft = null;
    } catch (error) {
      item.saveProblem = error.message;
      setTimeout(() => save(item), 1000 * RETRY_SECONDS);
    }
    changed();
  });
}

async function record(item, draft) {
  const entry = { ...draft, examiner: $("examiner").value.trim() };
  if (!state.reviewing) {
    state.downloaded = false;
    return { ...entry, decided_at: new Date().toISOString() };
  }
  const sha256 = item.reference && picturesOf(item)?.reference?.sha256;
  entry.added_reference = sha256 ? { name: item.reference.name, sha256 } : (item.verdict?.added_reference ?? null);
  const request = { method: "PUT", headers: { "Content-Type": "application/json" }, body: JSON.stringify(entry) };
  return call(`v1/review/${item.key}/verdict`, { ...request, seconds: SAVE_SECONDS });
}

function decide(verdict) {
  edit(state.current, { verdict });
  save(state.current);
  changed();
}

for (const verdict of Object.keys(VERDICTS)) $(verdict).addEventListener("click", () => decide(verdict));
$("withdraw").addEventListener("click", () => {
  decide(null);
  $("accept").focus();
});

let typing = { item: null, timer: 0 };

function saveNote() {
  clearTimeout(typing.timer);
  if (typing.item) save(typing.item);
}

$("note").addEventListener("input", () => {
  if (typing.item === state.current) clearTimeout(typing.timer);
  edit(state.current, { note: $("note").value });
  typing = { item: state.current, timer: setTimeout(save, 1000 * TYPING_PAUSE_SECONDS, state.current) };
  drawVerdict();
});
$("note").addEventListener("blur", saveNote);

$("next").addEventListener("click", () => {
  const next = nextUndecided();
  if (next) choose(next);
});
