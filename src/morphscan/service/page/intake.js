// Taking photos in: chosen, dropped or pasted.
import { checkAgain } from "./checking.js";
import { $ } from "./dom.js";
import { choose, newCase, state } from "./state.js";

let pasted = 0;
let adding = Promise.resolve();

export function acceptPhotos() {
  $("choose").addEventListener("click", () => $("files").click());
  $("files").addEventListener("change", ({ target }) => {
    add([...target.files].map((file) => ({ name: file.name, file })));
    target.value = "";
  });
  addEventListener("paste", ({ clipboardData }) => add([...clipboardData.files].map(namePasted)));
  addEventListener("dragover", () => document.body.classList.add("dragging"));
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", async ({ dataTransfer }) => {
    document.body.classList.remove("dragging");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesUnder(entry) : { name: file.name, file };
    });
    add((await Promise.all(found)).flat());
  });
}

// Browsers call every pasted picture "image.png".
function namePasted(file) {
  return { name: file.name === "image.png" ? `pasted-${++pasted}.png` : file.name, file };
}

// A file or folder that cannot be read gets a failed case, so that it is not passed over in silence.
async function filesUnder(entry) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return [{ name, file: await new Promise((done, fail) => entry.file(done, fail)) }];
    const reader = entry.createReader();
    const nextEntries = () => new Promise((done, fail) => reader.readEntries(done, fail));
    const entries = [];
    for (let some = await nextEntries(); some.length; some = await nextEntries()) entries.push(...some);
    const visible = entries.filter((child) => !child.name.startsWith("."));
    visible.sort((a, b) => a.name.localeCompare(b.name));
    return (await Promise.all(visible.map(filesUnder))).flat();
  } catch {
    const failure = { reason: "unreadable", message: "This file or folder could not be opened." };
    return [{ name, file: new File([], entry.name), failure }];
  }
}

// One addition ends before the next begins, so that the same file added twice in a moment is one case.
function add(photos) {
  if (!photos.length) return;
  adding = adding.then(async () => {
    const added = [];
    for (const photo of photos) added.push(await caseFor(photo));
    state.downloaded = false;
    choose(added[0]);
  });
}

async function caseFor(photo) {
  for (const known of state.cases.filter((item) => item.name === photo.name)) {
    // A file that could not be read has no bytes to compare. A verdict on it must not pass to what may be another photo.
    const replacesUnreadable = known.failure?.reason === "unreadable" && !known.verdict;
    if (replacesUnreadable || (await haveSameBytes(known.file, photo.file))) {
      known.file = photo.file;
      if (known.failure) checkAgain(known);
      return known;
    }
  }
  const item = newCase(photo);
  state.cases.push(item);
  return item;
}

// Name, size and date are not enough: two applicants' scans can share all three.
async function haveSameBytes(one, other) {
  if (one.size !== other.size) return false;
  try {
    const [first, second] = [new Uint8Array(await one.arrayBuffer()), new Uint8Array(await other.arrayBuffer())];
    return first.every((byte, place) => byte === second[place]);
  } catch {
    return false;
  }
}
