// Starting the page, and the controls that concern the whole list.
import { call, pause, useKey } from "./api.js";
import { checkAgain, checkWaiting } from "./checking.js";
import { downloadCsv } from "./csv.js";
import { drawDetail } from "./detail.js";
import { $, setText } from "./dom.js";
import { acceptPhotos } from "./intake.js";
import "./keys.js";
import { drawList } from "./list.js";
import { fetchPictures } from "./pictures.js";
import { drawReport } from "./report.js";
import { changed, choose, isDecided, newCase, onChange, sortBySuspicion, state } from "./state.js";
import { drawVerdict } from "./verdict.js";
import { drawViewer } from "./viewer.js";

const RETRY_SECONDS = 2;
const CONNECT_SECONDS = 20;

function drawFrame() {
  const { cases, keyNeeded, trouble } = state;
  const unsaved = cases.find((item) => item.saveProblem);
  $("key-form").hidden = !keyNeeded;
  const needsKey = keyNeeded && cases.length ? "Photos wait until you enter the key." : "";
  setText($("trouble"), needsKey || (unsaved ? `A verdict is not saved. ${unsaved.saveProblem} Keep this page open.` : trouble));
  $("tools").hidden = !cases.length;
  $("retry").hidden = !cases.some((item) => item.failure);
}

// Ask what the server offers. Throws `CallFailed`.
async function connect() {
  const { model, can_compare, review } = await call("v1/page", { seconds: CONNECT_SECONDS });
  Object.assign(state, { canCompare: can_compare, keyNeeded: false, trouble: "" });
  if (!review) setText($("model"), `Model ${model.name} · ${model.hash.slice(0, 12)}`);
  else if (!state.cases.length) openReview(review);
  changed();
}

function openReview({ name, examiner, verdicts_file, cases }) {
  setText($("subject"), name);
  setText($("model"), `Verdicts go to ${verdicts_file}`);
  setText($("empty-title"), "Nothing to review: no row is flagged or unassessed");
  $("examiner").value = sessionStorage.getItem("examiner") ?? examiner;
  state.cases = cases.map((row) => newCase({ ...row, name: row.result.path }));
  sortBySuspicion();
  choose(state.cases.find((item) => !isDecided(item)) ?? state.current);
  $("list").focus();
}

async function start() {
  for (;;) {
    try {
      return await connect();
    } catch (error) {
      if (error.status === 401) return;
      state.trouble = error.message;
      changed();
      await pause(RETRY_SECONDS);
    }
  }
}

function useReference(item, file) {
  item.reference = file;
  if (state.canCompare && !state.reviewing) checkAgain(item);
  changed();
}

$("key-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const key = $("key").value.trim();
  try {
    // A header cannot carry other characters, and no key has them.
    useKey(/^[ -~]+$/.test(key) ? key : "");
    await connect();
    setText($("key-problem"), "");
    $(state.cases.length ? "list" : "choose").focus();
  } catch (error) {
    setText($("key-problem"), error.status === 401 ? "That key was not accepted." : `${error.message} The key could not be tried.`);
  }
});

$("add-reference").addEventListener("click", () => $("reference-file").click());
$("reference-file").addEventListener("change", ({ target }) => {
  if (target.files.length) useReference(state.current, target.files[0]);
  target.value = "";
});
$("remove-reference").addEventListener("click", () => {
  useReference(state.current, null);
  $("add-reference").focus();
});
// A reload must not put the login name back under her verdicts.
$("examiner").addEventListener("change", ({ target }) => sessionStorage.setItem("examiner", target.value));

$("sort").addEventListener("click", () => {
  sortBySuspicion();
  $("list").focus();
});
$("retry").addEventListener("click", () => {
  state.cases.filter((item) => item.failure).forEach(checkAgain);
  changed();
  $("list").focus();
});
$("download").addEventListener("click", () => {
  downloadCsv(state.cases);
  state.downloaded = true;
});
$("clear").addEventListener("click", () => {
  if (!state.downloaded && !confirm("These results and verdicts have not been downloaded. Clear them?")) return;
  Object.assign(state, { cases: [], downloaded: true, trouble: "" });
  choose(null);
  $("choose").focus();
});
addEventListener("beforeunload", (event) => {
  if (!state.downloaded || state.cases.some((item) => item.draft)) event.preventDefault();
});
// Otherwise the browser would leave the page to show a file that is dropped on it.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

state.reviewing = document.body.classList.contains("reviewing");
if (state.reviewing) setText($("empty-title"), "Opening the results…");
else acceptPhotos();
[drawFrame, drawList, drawDetail, drawViewer, drawVerdict, drawReport, checkWaiting, fetchPictures].forEach(onChange);
changed();
start();
