// What each state means to an examiner, most suspicious first.
export const STATES = {
  morph: {
    title: "▲ Likely morph",
    advice: "Do not accept this photo as it is. Compare it with the applicant, or take a new photo under supervision.",
  },
  review: {
    title: "◆ Needs a closer look",
    advice: "It scores higher than most genuine photos. Examine the face, and ask for a new photo if in doubt.",
  },
  not_assessed: { title: "? Not assessed", advice: "This photo has not passed." },
  failed: { title: "✕ Not checked", advice: "This photo has not passed." },
  waiting: { title: "… Waiting", advice: "This photo has not been checked yet." },
  bona_fide: {
    title: "✓ No sign of morphing",
    advice: "Go on with your usual checks. A well-made morph can still be missed.",
  },
};

export const VERDICTS = { accept: "Accepted", reject: "Rejected", new_photo: "New photo asked for" };

const DETECTORS = {
  classifier: "Traces of blending",
  diffusion: "Unnaturally even skin",
  features: "Unusual facial features",
};

export const detectorWords = (name) => (Object.hasOwn(DETECTORS, name) ? DETECTORS[name] : name);
export const scoreWords = (score) => score?.toFixed(3) ?? "";
export const thresholdWords = ({ review, morph }) =>
  `Closer look from ${scoreWords(review)}; likely morph from ${scoreWords(morph)}.`;

export function comparisonWords({ distance, same_person }) {
  if (distance == null) return "No comparison was made.";
  const finding = same_person ? "they could pass as one person" : "they seem to be two people";
  return `Distance to the reference ${scoreWords(distance)}: ${finding}.`;
}
