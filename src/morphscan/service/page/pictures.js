// Fetching the current case's pictures. They are large, so only the last few cases' are kept.
import { RETRY_SECONDS, call, filesAreReadable, upload } from "./api.js";
import { changed, nextUndecided, state } from "./state.js";

const KEPT_CASES = 4;
const kept = new Map();
let fetching = false;

// { photo, reference, legend, notices, result } as the server gave them, or undefined until they have come.
export function picturesOf(item) {
  const entry = kept.get(item);
  return entry && entry.file === item.file && entry.reference === item.reference ? entry.pictures : undefined;
}

// One request at a time, so that running down the list does not queue up every case on the way.
export async function fetchPictures() {
  if (fetching || state.keyNeeded || !state.current) return;
  const wanted = [state.current, state.reviewing ? nextUndecided() : null];
  const item = wanted.find((one) => one && (!picturesOf(one) || picturesOf(one).retry));
  if (!item) return;
  fetching = true;
  const { file, reference, key } = item;
  const path = state.reviewing ? `v1/review/${key}/view` : "v1/view";
  const answer = file || reference ? upload(path, { photo: file, reference }) : call(path);
  const pictures = await answer.catch((error) => withoutPictures(item, error));
  kept.delete(item);
  kept.set(item, { file, reference, pictures });
  if (kept.size > KEPT_CASES) kept.delete(kept.keys().next().value);
  changed();
  setTimeout(() => {
    fetching = false;
    fetchPictures();
  }, pictures.retry ? 1000 * RETRY_SECONDS : 0);
}

async function withoutPictures(item, error) {
  if (!(await filesAreReadable(item))) {
    return { notices: ["The file was moved or changed after it was added, so it cannot be shown."] };
  }
  const retry = error.unreachable || [401, 503].includes(error.status);
  return { notices: [`The photo cannot be shown${retry ? " yet" : ""}. ${error.message}`], retry };
}
