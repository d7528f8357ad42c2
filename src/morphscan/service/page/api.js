// Talking to the service. The key lives in this page's memory only.
let key = "";

export function useKey(value) {
  key = value;
}

export class KeyNeeded extends Error {}

async function call(path, options = {}) {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(path, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
    if (response.ok) return response.json();
    if (response.status === 401) throw new KeyNeeded("Enter the API key, then add the photo again.");
    if (response.status !== 503 || attempt === 8) {
      const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
      throw new Error(problem.detail);
    }
    await new Promise((resume) => setTimeout(resume, 1000 * (response.headers.get("Retry-After") ?? 1)));
  }
}

export const fetchModel = () => call("v1/model");

export function check(file) {
  const body = new FormData();
  body.append("photo", file);
  return call("v1/check?heatmap=true", { method: "POST", body });
}
