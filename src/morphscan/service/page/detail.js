// The current case's decision and figures.
import { $, element, sentences, setText } from "./dom.js";
import { picturesOf } from "./pictures.js";
import { state, stateOf } from "./state.js";
import { STATES, comparisonWords, detectorWords, scoreWords, thresholdWords } from "./words.js";

const percent = (share) => `${100 * share}%`;
let drawnResult = null;

export function drawDetail() {
  const item = state.current;
  $("empty").hidden = Boolean(item);
  $("detail").hidden = !item;
  if (!item) return;
  const { result, failure } = item;
  const words = STATES[stateOf(item)];
  $("decision").className = stateOf(item);
  setText($("title"), words.title);
  setText($("name"), [result?.id, item.name].filter(Boolean).join(" · "));
  setText($("advice"), sentences(words.advice, (result ?? failure)?.message));
  setText($("notices"), noticesOf(item));
  setText($("add-reference"), referenceName(item) ? "Change reference" : "Add reference");
  $("remove-reference").hidden = !item.reference;
  $("figures").hidden = result?.score == null;
  if (result?.score != null && result !== drawnResult) drawFigures(result);
}

const referenceName = (item) => item.reference?.name ?? item.result?.comparison?.reference;

export function noticesOf(item) {
  const pictures = picturesOf(item);
  return sentences(...(pictures?.notices ?? []), item.reference && pictures && addedReferenceWords(pictures.result));
}

// A stored result is never replaced, so what a reference that was added in review gives is told beside it.
function addedReferenceWords(result) {
  const notScored = "The reference that you added is not part of the score";
  if (!state.canCompare) return `${notScored}: the server has no matcher.`;
  if (!state.reviewing) return "";
  if (!result) return `${notScored}.`;
  const figures = result.score == null ? "" : `, score ${scoreWords(result.score)}`;
  const outcome = `With the reference that you added: ${STATES[result.decision].title}${figures}.`;
  return sentences(outcome, comparisonWords(result.comparison), result.message);
}

function drawFigures(result) {
  const { score, thresholds, detectors, face, comparison } = result;
  drawnResult = result;
  setText($("score"), scoreWords(score));
  $("needle").style.left = percent(score);
  $("band-pass").style.width = percent(thresholds.review);
  $("band-review").style.width = percent(thresholds.morph - thresholds.review);
  setText($("thresholds"), `${thresholdWords(thresholds)} It is not a probability.`);
  setText($("comparison"), comparison ? comparisonWords(comparison) : "");
  const eyes = face && `The eyes are ${Math.round(face.eye_distance)} px apart.`;
  setText($("face"), sentences("A typical genuine photo scores 0.25 on each detector.", eyes));
  $("detectors").replaceChildren(...Object.entries(detectors).map(([name, value]) => {
    const bar = element("progress", { value, ariaLabel: detectorWords(name) });
    return element("li", {}, element("span", {}, detectorWords(name)), scoreWords(value), bar);
  }));
}
