// One-key shortcuts. Each presses a button, so the keyboard and the mouse can do the same things.
import { $ } from "./dom.js";
import { state, step } from "./state.js";

const BUTTONS = {
  a: "accept", r: "reject", p: "new_photo", u: "withdraw", n: "next",
  "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit-face", w: "fit-photo",
  h: "heat", f: "flip", s: "side-by-side",
};

function actionFor(event) {
  if (event.target === $("note")) {
    if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) return () => $("next").focus();
    return null;
  }
  if (event.target.matches("input")) return null;
  if (event.key === "ArrowDown") return () => step(1);
  if (event.key === "ArrowUp") return () => step(-1);
  if (event.key.toLowerCase() === "t") return () => $("note").focus();
  const button = $(BUTTONS[event.key.toLowerCase()]);
  // A key that is held down may go on zooming, but must not decide or skip case after case.
  if (!button || button.hidden || (event.repeat && !button.id.startsWith("zoom"))) return null;
  return () => button.click();
}

addEventListener("keydown", (event) => {
  if (!state.current || event.defaultPrevented || event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
