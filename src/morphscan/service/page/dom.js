export const $ = (id) => document.getElementById(id);

// Children are appended as text, never parsed, so a file name cannot become markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
