// Starting the page, and the controls that concern the whole list.
import { RETRY_SECONDS, call, pause, takeKeyFromAddress, useKey } from "./api.js";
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

const CONNECT_SECONDS = 20;

function drawFrame() {
  const { cases, keyNeeded } = state;
  $("key-form").hidden = !keyNeeded;
  setText($("trouble"), troubleWords());
  $("tools").hidden = !cases.length;
  $("retry").hidden = !cases.some((item) => item.failure);
}

function troubleWords() {
  const unsaved = state.cases.find((item) => item.saveProblem);
  if (unsaved) return `A verdict is not saved. ${unsaved.saveProblem} Keep this page open.`;
  if (state.keyNeeded && state.cases.length) return "Photos wait until you enter the key.";
  return state.trouble;
}

// Ask what the server offers. Throws `CallFailed`.
async function connect() {
  // Listed before the call, since the answer may lack a verdict that is saved meanwhile.
  const unsaved = state.cases.filter((item) => item.draft);
  const { model, can_compare, review } = await call("v1/page", { seconds: CONNECT_SECONDS });
  Object.assign(state, { canCompare: can_compare, keyNeeded: false, trouble: "" });
  if (review) openReview(review, unsaved);
  else setText($("model"), `Model ${model.name} · ${model.hash.slice(0, 12)}`);
  changed();
}

// A review that was started again may have other rows. Its list replaces the page's, but for the `unsaved` cases.
function openReview({ name, examiner, verdicts_file, cases }, unsaved) {
  setText($("subject"), name);
  setText($("model"), `Verdicts go to ${verdicts_file}`);
  setText($("empty-title"), "Nothing to review: no row is flagged or unassessed");
  $("examiner").value = sessionStorage.getItem("examiner") ?? examiner;
  const others = cases.filter((row) => !unsaved.some((item) => item.key === row.key));
  state.cases = [...unsaved, ...others.map((row) => newCase({ ...row, name: row.result.path }))];
  sortBySuspicion();
  choose(state.cases.find((item) => !isDecided(item)) ?? state.current);
  $("list").focus();
}

async function start() {
  takeKeyFromAddress();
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
  useKey($("key").value.trim());
  try {
    await connect();
    $("key").value = "";
    setText($("key-problem"), "");
    $(state.cases.length ? "list" : "choose").focus();
  } catch (error) {
    setText($("key-problem"), error.status === 401 ? "That key was not accepted." : `${error.message} The key could not be tried.`);
  }
});

// A review that was started again has a new key. Opening its address in this tab does not reload the page.
addEventListener("hashchange", start);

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
if (state.reviewing) {
  setText($("empty-title"), "Opening the results…");
  setText($("key-label"), "Paste the whole address that morphscan review printed, or your own key");
} else {
  acceptPhotos();
}
[drawFrame, drawList, drawDetail, drawViewer, drawVerdict, drawReport, checkWaiting, fetchPictures].forEach(onChange);
changed();
start();
