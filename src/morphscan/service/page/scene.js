// Drawing a picture in face units: the origin lies between the eyes, and one unit is the distance between them.
// Any two faces are then level and at one scale, and one SVG viewBox pans and zooms both.
import { svgElement } from "./dom.js";

// The head, from the hair to the chin.
export const FACE = { x: 0, y: 0.3, side: 3.8 };

// `level` turns the eyes exactly level. Otherwise only quarter turns are made, which keep the pixels square on.
export function placement({ width, height, eyes }, level) {
  if (!eyes) {
    const unit = Math.max(width, height) / FACE.side;
    return new DOMMatrix().translate(FACE.x, FACE.y).scale(1 / unit).translate(-width / 2, -height / 2);
  }
  const [[leftX, leftY], [rightX, rightY]] = eyes;
  const degrees = (Math.atan2(rightY - leftY, rightX - leftX) * 180) / Math.PI;
  return new DOMMatrix()
    .scale(1 / Math.hypot(rightX - leftX, rightY - leftY))
    .rotate(level ? -degrees : -90 * Math.round(degrees / 90))
    .translate(-(leftX + rightX) / 2, -(leftY + rightY) / 2);
}

export function scene(picture, level) {
  const { a, b, c, d, e, f } = placement(picture, level);
  const layers = picture.layers.map(({ kind, url, matrix }) =>
    svgElement("image", {
      class: kind, href: url, width: 1, height: 1, preserveAspectRatio: "none", transform: `matrix(${matrix})`,
    }));
  return svgElement("g", { transform: `matrix(${[a, b, c, d, e, f]})` }, ...layers);
}

// The square that holds the whole picture.
export function whole(picture, level) {
  const matrix = placement(picture, level);
  const { x, y } = matrix.transformPoint({ x: picture.width / 2, y: picture.height / 2 });
  return { x, y, side: Math.max(picture.width, picture.height) * Math.hypot(matrix.a, matrix.b) };
}

export const viewBox = ({ x, y, side }) => `${x - side / 2} ${y - side / 2} ${side} ${side}`;
