// The list as CSV. It is made here, so that it needs no server. Its columns follow from the results' own fields.

// The `morphscan check` results file names these columns in the singular.
const PREFIXES = { thresholds: "threshold" };

function cell(value) {
  const text = String(value ?? "");
  // A leading apostrophe keeps a spreadsheet from running a name, an id or a note as a formula.
  const isFormula = typeof value === "string" && /^ *[=+\-@\t\r\n']/.test(text);
  return `"${(isFormula ? "'" + text : text).replaceAll('"', '""')}"`;
}

// { model: { name } } becomes [["model_name", name]].
function flatten(record, prefix = "") {
  return Object.entries(record).flatMap(([name, value]) => {
    if (Array.isArray(value)) return [[prefix + name, value.join(" ")]];
    if (value && typeof value === "object") return flatten(value, `${prefix}${PREFIXES[name] ?? name}_`);
    return [[prefix + name, value]];
  });
}

function rowOf({ name, result, failure, verdict }) {
  const waiting = { reason: "not_checked", message: "The service had not answered when this file was saved." };
  const { verdict: word, note, examiner, decided_at } = verdict ?? {};
  const outcome = result ?? { path: name, decision: "not_assessed", ...(failure ?? waiting) };
  return new Map(flatten({ path: name, verdict: word, note, examiner, decided_at, ...outcome }));
}

export function downloadCsv(cases) {
  const rows = cases.map(rowOf);
  const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  // A null `face` or `comparison` needs no column beside those of its parts.
  const hasParts = (name) => names.some((other) => other.startsWith(`${name}_`));
  const isEmpty = (name) => rows.every((row) => row.get(name) == null);
  const header = names.filter((name) => !(hasParts(name) && isEmpty(name)));
  const lines = [header, ...rows.map((row) => header.map((name) => row.get(name)))];
  const text = lines.map((line) => line.map(cell).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = "morphscan-results.csv";
  link.click();
  URL.revokeObjectURL(link.href);
}
