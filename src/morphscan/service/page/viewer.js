// The photo, and its reference beside it or in its place.
import { $, sentences, setText } from "./dom.js";
import { picturesOf } from "./pictures.js";
import { FACE, placement, scene, viewBox, whole } from "./scene.js";
import { state } from "./state.js";

const ZOOM_STEP = 1.4;
// The closest view is this many of the photo's pixels across.
const FEWEST_PIXELS = 16;
// From this magnification on, pixels are drawn as squares: smoothing would look like blending.
const SQUARE_PIXELS_FROM = 3;
// An arrow key moves the view by this share of its side.
const KEY_STEP = 0.1;
// Wheel travel, in pixels, for one zoom step.
const WHEEL_STEP = 120;

const panes = { photo: $("photo-pane"), reference: $("reference-pane") };
const svgOf = (name) => panes[name].querySelector("svg");
let shown = { item: null, pictures: undefined };
let view = FACE;
let alone = null; // "photo" or "reference" while flipping; null for side by side.

const isPair = () => Boolean(shown.pictures?.reference);
const screenPixelsAUnit = () => svgOf(alone ?? "photo").getScreenCTM().a;

export function drawViewer() {
  const item = state.current;
  const pictures = item ? picturesOf(item) : undefined;
  if (item === shown.item && pictures === shown.pictures) return;
  if (item !== shown.item) [view, alone] = [FACE, null];
  shown = { item, pictures };
  if (!isPair()) alone = null;
  for (const name of Object.keys(panes)) {
    svgOf(name).replaceChildren(...(pictures?.[name] ? [scene(pictures[name], isPair())] : []));
  }
  setText(panes.photo.lastChild, pictures ? (pictures.photo ? "Photo" : "No picture") : "Loading…");
  $("heat").disabled = !pictures?.photo?.layers.some(({ kind }) => kind === "heat");
  $("flip").hidden = !isPair();
  drawLegend();
  arrange();
}

function drawLegend() {
  const explainsHeat = $("heat").disabled || $("panes").classList.contains("with-heat");
  const advice = "Drag to move; the wheel zooms. Look for doubled edges in irises, nostrils, lips and hair.";
  setText($("legend"), shown.pictures?.photo ? sentences(advice, explainsHeat && shown.pictures.legend) : "");
}

function arrange() {
  panes.photo.hidden = alone === "reference";
  panes.reference.hidden = !isPair() || alone === "photo";
  $("side-by-side").hidden = !alone;
  look(view);
}

function look(wanted) {
  view = wanted;
  for (const name of Object.keys(panes)) svgOf(name).setAttribute("viewBox", viewBox(view));
  setText($("magnification"), "");
  for (const name of ["reference", "photo"]) {
    const picture = shown.pictures?.[name];
    if (!picture || panes[name].hidden) continue;
    const magnification = screenPixelsAUnit() * unitsAPixel(picture);
    panes[name].classList.toggle("square-pixels", magnification >= SQUARE_PIXELS_FROM);
    setText($("magnification"), `${Math.round(100 * magnification)}%`);
  }
}

function unitsAPixel(picture) {
  const { a, b } = placement(picture, false);
  return Math.hypot(a, b);
}

// The point `fixed` stays where it is on the screen.
function zoom(factor, fixed = view) {
  const photo = shown.pictures?.photo;
  if (!photo) return;
  const widest = Math.max(whole(photo, false).side, FACE.side);
  const side = Math.min(widest, Math.max(FEWEST_PIXELS * unitsAPixel(photo), view.side / factor));
  const ratio = side / view.side;
  look({ x: fixed.x + (view.x - fixed.x) * ratio, y: fixed.y + (view.y - fixed.y) * ratio, side });
}

const move = (right, down) => look({ ...view, x: view.x + right, y: view.y + down });

$("panes").addEventListener("wheel", (event) => {
  const svg = event.target.closest("svg");
  if (!svg) return;
  event.preventDefault();
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  zoom(ZOOM_STEP ** (-event.deltaY / WHEEL_STEP), pointer);
}, { passive: false });

let held = null;
$("panes").addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  $("panes").setPointerCapture(event.pointerId);
  held = event;
});
$("panes").addEventListener("pointermove", (event) => {
  if (held?.pointerId !== event.pointerId) return;
  move((held.clientX - event.clientX) / screenPixelsAUnit(), (held.clientY - event.clientY) / screenPixelsAUnit());
  held = event;
});
$("panes").addEventListener("lostpointercapture", () => (held = null));
$("panes").addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!direction) return;
  event.preventDefault();
  move(direction[0] * KEY_STEP * view.side, direction[1] * KEY_STEP * view.side);
});

$("zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
$("zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
$("fit-face").addEventListener("click", () => look(FACE));
$("fit-photo").addEventListener("click", () => shown.pictures?.photo && look(whole(shown.pictures.photo, isPair())));
$("heat").addEventListener("click", () => {
  $("heat").ariaPressed = String($("panes").classList.toggle("with-heat"));
  drawLegend();
});
$("flip").addEventListener("click", () => {
  alone = alone === "reference" ? "photo" : "reference";
  arrange();
});
$("side-by-side").addEventListener("click", () => {
  alone = null;
  arrange();
  $("flip").focus();
});
addEventListener("resize", () => look(view));
