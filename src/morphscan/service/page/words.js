// What each state means to an examiner, in the order of the queue.
export const STATES = {
  morph: {
    title: "▲ Likely morph",
    advice: "Do not accept this photo as it is. Compare it with the applicant, or take a new photo under supervision.",
  },
  review: {
    title: "◆ Needs a closer look",
    advice: "It scores higher than most genuine photos. Examine the marked areas, and ask for a new photo if in doubt.",
  },
  not_assessed: { title: "? Not assessed", advice: "This photo has not passed." },
  failed: { title: "✕ Not checked", advice: "This photo has not passed." },
  bona_fide: {
    title: "✓ No sign of morphing",
    advice: "Go on with your usual checks. A well-made morph can still be missed.",
  },
  waiting: { title: "… Checking", advice: "" },
};

export const DETECTORS = {
  classifier: "Traces of blending (classifier)",
  diffusion: "Unnaturally even skin (diffusion)",
  features: "Unusual facial features (diffusion)",
};
