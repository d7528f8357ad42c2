// The one-page case report. It is kept ready, and shows only in print.
import { noticesOf } from "./detail.js";
import { $, element, sentences, setText, svgElement } from "./dom.js";
import { picturesOf } from "./pictures.js";
import { FACE, scene, viewBox } from "./scene.js";
import { state, stateOf } from "./state.js";
import { STATES, VERDICTS, comparisonWords, detectorWords, scoreWords, thresholdWords } from "./words.js";

let drawnPictures;

export function drawReport() {
  const item = state.current;
  const pictures = item ? picturesOf(item) : undefined;
  if (pictures !== drawnPictures) $("report-pictures").replaceChildren(...figures(pictures ?? {}));
  drawnPictures = pictures;
  $("print").disabled = !pictures;
  setText($("report-legend"), pictures?.legend ?? "");
  setText($("report-notices"), item ? noticesOf(item) : "");
  const stated = item ? facts(item, pictures).filter(([, value]) => value) : [];
  $("report-facts").replaceChildren(...stated.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]));
}

function figures({ photo, reference }) {
  const figure = (picture, caption, className = "") => {
    const svg = svgElement("svg", { viewBox: viewBox(FACE) }, scene(picture, Boolean(reference)));
    return element("figure", { className }, svg, element("figcaption", {}, caption));
  };
  const hasHeat = photo?.layers.some(({ kind }) => kind === "heat");
  const all = [photo && figure(photo, "Photo"), hasHeat && figure(photo, "Heat map", "with-heat"), reference && figure(reference, "Reference")];
  return all.filter(Boolean);
}

function facts(item, pictures) {
  const { result, verdict } = item;
  const { comparison, model } = result ?? {};
  const detectors = Object.entries(result?.detectors ?? {}).map(([name, score]) => `${detectorWords(name)} ${scoreWords(score)}`);
  const added = item.reference ? { name: item.reference.name, sha256: pictures?.reference?.sha256 } : verdict?.added_reference;
  const scored = state.reviewing ? { name: comparison?.reference, sha256: comparison?.sha256 } : added;
  return [
    ["Id", result?.id],
    ["Photo", item.name],
    ["Photo's SHA-256", result && (result.sha256 ?? "Not recorded")],
    ["Reference", scored?.name],
    ["Reference's SHA-256", scored?.name && (scored.sha256 ?? "Not recorded")],
    ["Reference added in review", state.reviewing && added && `${added.name}, SHA-256 ${added.sha256}`],
    ["Result", sentences(`${STATES[stateOf(item)].title}.`, (result ?? item.failure)?.message)],
    ["Score", scoreWords(result?.score)],
    ["Thresholds", result && thresholdWords(result.thresholds)],
    ["Detectors", detectors.join("; ")],
    ["Comparison", comparison && comparisonWords(comparison)],
    ["Matcher", comparison && `${comparison.matcher.name}, hash ${comparison.matcher.hash}`],
    ["Model", model && `${model.name}, hash ${model.hash}`],
    ["Checked", result?.checked_at && `${result.checked_at}, by morphscan ${result.version}`],
    ["Verdict", sentences(VERDICTS[verdict?.verdict] ?? "None yet", item.draft && "(a later change is not saved yet)")],
    ["Note", verdict?.note],
    ["Examiner", verdict && (verdict.examiner || $("examiner").value)],
    ["Decided", verdict?.decided_at],
    ["Printed", new Date().toISOString()],
  ];
}

addEventListener("beforeprint", drawReport);
$("print").addEventListener("click", () => print());
