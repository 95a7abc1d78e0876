// The picture and the sound of one file.
/* global element */
/* exported figure */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  return made;
}

/**
 * An outline must scale with its picture, so both lie in one SVG of the picture's size.
 * @param {string} jpeg
 * @param {string} name
 * @param {Note["box"]} box
 */
function picture(jpeg, name, box) {
  const source = `data:image/jpeg;base64,${jpeg}`;
  const svg = shape("svg", { role: "img", "aria-label": name });
  const image = element("img", { src: source });
  image.addEventListener("load", () => {
    const { naturalWidth: width, naturalHeight: height } = image;
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.append(shape("image", { href: source, width, height }));
    if (!box) return;
    const [y, x] = [box[0] * height, box[1] * width];
    svg.append(shape("rect", { y, x, height: box[2] * height, width: box[3] * width }));
  });
  return svg;
}

/**
 * Starting a sound stops every other.
 * @param {string} mp3
 */
function player(mp3) {
  const src = `data:audio/mpeg;base64,${mp3}`;
  const audio = element("audio", { controls: true, preload: "none", src });
  audio.addEventListener("play", () => {
    for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
  });
  return audio;
}

/**
 * @param {Content} content
 * @param {number} row
 * @param {{ name: string, caption?: string, box?: Note["box"], plays: boolean }} options
 */
function figure(content, row, { name, caption = "", box = null, plays }) {
  const [jpeg, mp3] = [content.pictures[row], content.sounds[row]];
  const missing = element("div", { className: "missing" }, "no picture");
  const made = element("figure", {}, jpeg ? picture(jpeg, name, box) : missing);
  if (mp3 && plays) made.append(player(mp3));
  if (caption) made.append(element("figcaption", {}, caption));
  return made;
}
