// Everything that the page knows. Other modules change it and call `changed`; the views then draw from it.
//
// Two rules keep the page still under the examiner's hands: only she changes the order of `cases`, and only she
// changes `current`. A result that arrives fills in its own case and nothing else.
import { STATES } from "./words.js";

export const state = {
  cases: [],
  current: null,
  reviewing: false, // The cases come from a results file, and the server stores the verdicts.
  canCompare: false, // The server has a matcher.
  keyNeeded: false,
  trouble: "", // Why the server is giving no answers just now.
  downloaded: true, // The last CSV holds every result and verdict.
};

// A case has a `file` if it was added here, or a `key` if it is a row of the results file.
export function newCase(fields) {
  return {
    name: "",
    reference: null, // A file that the examiner added.
    result: null,
    failure: null, // { reason, message }, if the server gave no result and trying again by itself would not help.
    busyAnswers: 0, // How often the server has answered 503 for it.
    seen: false, // Its result has been on the screen.
    verdict: null, // { verdict, note, examiner, decided_at }
    draft: null, // { verdict, note }, while they differ from what is recorded.
    saveProblem: "", // Why the draft could not be recorded.
    ...fields,
  };
}

export const stateOf = (item) => item.result?.decision ?? (item.failure ? "failed" : "waiting");
export const isDecided = (item) => Boolean(item.verdict?.verdict);

const views = [];
export const onChange = (view) => views.push(view);

export function changed() {
  if (state.current && stateOf(state.current) !== "waiting") state.current.seen = true;
  for (const view of views) view();
}

export function choose(item) {
  state.current = item;
  changed();
}

export function step(rows) {
  const { cases, current } = state;
  const place = Math.max(0, Math.min(cases.length - 1, cases.indexOf(current) + rows));
  choose(cases[place] ?? null);
}

// The first case after the current one that has no verdict, going round to the top of the list.
export function nextUndecided() {
  const { cases, current } = state;
  const place = cases.indexOf(current);
  return [...cases.slice(place + 1), ...cases.slice(0, place)].find((item) => !isDecided(item));
}

export function sortBySuspicion() {
  const order = Object.keys(STATES);
  const rank = (item) => order.indexOf(stateOf(item));
  const score = (item) => item.result?.score ?? 0;
  state.cases.sort((a, b) => rank(a) - rank(b) || score(b) - score(a));
  choose(state.cases[0] ?? null);
}
