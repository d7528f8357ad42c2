// Talking to the server.
import { changed, state } from "./state.js";

// Longer than the server's own limits for an upload and a photo together.
const GIVE_UP_SECONDS = 120;
// The pause before a server that gave no answer is asked again.
export const RETRY_SECONDS = 2;
// `review` prints its key in its address, after "#key=". A browser does not send that part.
const KEY_IN_ADDRESS = /^.*#key=/;
let key = sessionStorage.getItem("key") ?? "";

// Take a key, or an address that holds one. An address's key lasts for one run, so this tab may keep it over a reload.
// A service's key lasts longer, and stays in memory only.
export function useKey(text) {
  // A header cannot carry other characters, and no key has them.
  key = /^[ -~]+$/.test(text) ? text.replace(KEY_IN_ADDRESS, "") : "";
  if (KEY_IN_ADDRESS.test(text)) sessionStorage.setItem("key", key);
}

// The key then leaves the address, which a printed report would show.
export function takeKeyFromAddress() {
  if (!KEY_IN_ADDRESS.test(location.hash)) return;
  useKey(location.hash);
  history.replaceState(null, "", location.pathname);
}

// `status` is the HTTP status, or 0 if there was no answer.
export class CallFailed extends Error {
  constructor(status, message, retryAfter = 1) {
    super(message);
    Object.assign(this, { status, retryAfter });
  }

  // A proxy answers 502 or 504 for a server that is down.
  get unreachable() {
    return [0, 502, 504].includes(this.status);
  }
}

export async function call(path, { seconds = GIVE_UP_SECONDS, headers = {}, ...options } = {}) {
  const keySent = key;
  let response, answer;
  try {
    response = await fetch(path, {
      ...options,
      headers: key ? { ...headers, Authorization: `Bearer ${key}` } : headers,
      signal: AbortSignal.timeout(1000 * seconds),
    });
    if (response.ok) return await response.json();
    answer = await response.json().catch(() => ({}));
  } catch {
    throw new CallFailed(0, "The service is not answering.");
  }
  if (response.status === 401) {
    if (key === keySent) state.keyNeeded = true; // Otherwise a new key has come meanwhile.
    changed();
    throw new CallFailed(401, "The key is needed.");
  }
  const retryAfter = Number(response.headers.get("Retry-After")) || 1;
  throw new CallFailed(response.status, answer.detail ?? `The server answered ${response.status}.`, retryAfter);
}

// Post the files that are not null, each under its field's name.
export function upload(path, files) {
  const body = new FormData();
  for (const [field, file] of Object.entries(files)) if (file) body.append(field, file);
  return call(path, { method: "POST", body });
}

// A file that was moved or edited after it was chosen fails as a dead network does. This tells the two apart.
export async function filesAreReadable({ file, reference }) {
  try {
    for (const one of [file, reference]) await one?.slice(0, 1).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}

export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
