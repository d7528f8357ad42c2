// Talking to the server. The key lives in this page's memory only.
import { changed, state } from "./state.js";

// Longer than the server's own limits for an upload and a photo together.
const GIVE_UP_SECONDS = 120;
let key = "";

export function useKey(value) {
  key = value;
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
    state.keyNeeded = true;
    changed();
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
export async function isReadable(file) {
  try {
    await file?.slice(0, 1).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}

export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
