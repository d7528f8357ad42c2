function cell(value) {
  const text = String(value ?? "");
  // A leading apostrophe keeps a spreadsheet from running a file name as a formula.
  return `"${(/^ *[=+\-@\t\r\n']/.test(text) ? "'" + text : text).replaceAll('"', '""')}"`;
}

export function downloadCsv(items) {
  const header = ["path", "decision", "reason", "message", "score", "threshold_review", "threshold_morph", "model_name", "model_hash"];
  const rows = items.map(({ file, result, message }) => [
    file.name, result?.decision ?? "not_assessed", result?.reason, message, result?.score,
    result?.thresholds.review, result?.thresholds.morph, result?.model.name, result?.model.hash,
  ]);
  const text = [header, ...rows].map((row) => row.map(cell).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = "morphscan-results.csv";
  link.click();
  URL.revokeObjectURL(link.href);
}
