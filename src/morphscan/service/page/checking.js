// Checking the cases that wait. While the server is down, busy or wants a key, they go on waiting.
import { RETRY_SECONDS, filesAreReadable, pause, upload } from "./api.js";
import { changed, state, stateOf } from "./state.js";

// Two keep a worker busy during an upload, and leave room in the server's queue for other people.
const AT_ONCE = 2;
// A photo that ends its worker is answered with 503 every time, so those answers are counted.
const MOST_BUSY_ANSWERS = 10;
// Just over the server's usual time limit for a photo.
const LATE_SECONDS = 25;
const inFlight = new Set();

export function checkWaiting() {
  while (inFlight.size < AT_ONCE && !state.keyNeeded) {
    const isDue = (item) => item && stateOf(item) === "waiting" && !inFlight.has(item);
    const item = isDue(state.current) ? state.current : state.cases.find(isDue);
    if (!item) return;
    inFlight.add(item);
    check(item).finally(() => {
      inFlight.delete(item);
      changed();
    });
  }
}

export function checkAgain(item) {
  Object.assign(item, { result: null, failure: null, seen: false, busyAnswers: 0 });
}

async function check(item) {
  const reference = item.reference;
  const late = setTimeout(() => report("The service is slow to answer."), 1000 * LATE_SECONDS);
  try {
    const result = await upload("v1/check", { photo: item.file, reference: state.canCompare ? reference : null });
    if (item.reference !== reference) return; // She added another meanwhile, so the case still waits.
    item.result = { ...result, path: item.name };
    state.trouble = "";
    state.downloaded = false;
  } catch (error) {
    await handleFailure(item, error);
  } finally {
    clearTimeout(late);
  }
}

async function handleFailure(item, error) {
  if (error.status === 401) return;
  if (error.status === 503) item.busyAnswers += 1;
  if (!(await filesAreReadable(item))) {
    item.failure = { reason: "unreadable", message: "The file was moved or changed after it was added. Add it again." };
  } else if (error.unreachable) {
    report(error.message);
    await pause(RETRY_SECONDS);
  } else if (error.status === 503 && item.busyAnswers < MOST_BUSY_ANSWERS) {
    report("The service is busy.");
    await pause(error.retryAfter * item.busyAnswers);
  } else {
    item.failure = { reason: error.status === 413 ? "too_large" : "not_checked", message: error.message };
    state.trouble = "";
  }
}

function report(trouble) {
  state.trouble = `${trouble} Photos that wait are tried again until it answers.`;
  changed();
}
