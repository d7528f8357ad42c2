// One photo's result.
import { $, element } from "./dom.js";
import { DETECTORS, STATES } from "./words.js";

const percent = (share) => `${100 * share}%`;
let shown = null;

export function showDetail(item) {
  $("empty").hidden = Boolean(item);
  $("detail").hidden = !item;
  if (!item) {
    for (const id of ["photo", "heat"]) $(id).removeAttribute("src");
    shown = null;
    return;
  }
  const { result } = item;
  $("name").textContent = item.file.name;
  $("verdict").className = item.state;
  $("title").textContent = STATES[item.state].title;
  $("advice").textContent = [STATES[item.state].advice, item.message].filter(Boolean).join(" ");
  $("figures").hidden = result?.score == null;
  $("viewer").hidden = !result?.photo;
  if (result?.score != null) showFigures(result);
  if (result?.photo && result !== shown) showPhoto(result);
}

function showFigures({ score, thresholds, detectors, face }) {
  $("score").textContent = score.toFixed(3);
  $("needle").style.left = percent(score);
  $("band-pass").style.width = percent(thresholds.review);
  $("band-review").style.width = percent(thresholds.morph - thresholds.review);
  $("thresholds").textContent = `Closer look from ${thresholds.review.toFixed(3)}; likely morph from ${thresholds.morph.toFixed(3)}.`;
  $("face").textContent = `The eyes are ${Math.round(face.eye_distance)} px apart.`;
  $("detectors").replaceChildren(...Object.entries(detectors).map(([name, value]) =>
    element("li", {}, element("span", {}, DETECTORS[name] ?? name), value.toFixed(3), element("progress", { value, ariaLabel: name }))));
}

function showPhoto(result) {
  const { photo, heatmap, face } = (shown = result);
  $("photo").src = photo.url;
  $("heat").hidden = $("box").hidden = !face;
  $("heat-level").disabled = !face;
  if (face) {
    const [left, top, right, bottom] = face.box;
    $("heat").src = heatmap;
    Object.assign($("box").style, {
      left: percent(left / photo.width), top: percent(top / photo.height),
      width: percent((right - left) / photo.width), height: percent((bottom - top) / photo.height),
    });
  }
  $("zoom").value = 1;
  zoom();
  fade();
}

function zoom() {
  if (!shown) return;
  const { photo, face } = shown;
  const view = $("window");
  const scale = $("zoom").value * Math.min(view.offsetWidth / photo.width, view.offsetHeight / photo.height);
  $("stage").style.width = `${Math.floor(photo.width * scale)}px`;
  $("stage").style.height = `${Math.floor(photo.height * scale)}px`;
  const [left, top, right, bottom] = face?.box ?? [0, 0, photo.width, photo.height];
  view.scrollTo((scale * (left + right) - view.clientWidth) / 2, (scale * (top + bottom) - view.clientHeight) / 2);
}

function fade() {
  $("heat").style.opacity = $("heat-level").value / 100;
}

$("zoom").addEventListener("input", zoom);
$("heat-level").addEventListener("input", fade);
addEventListener("resize", zoom);
