// The legend, on the page and in a saved picture. Users' text enters by textContent only.
const rounded = (value, digits) => Number(value.toPrecision(digits));
// Each in a square of 10 × 10.
const OUTLINES = {
  circle: "M0,5a5,5 0 1 0 10,0a5,5 0 1 0 -10,0",
  square: "M1,1H9V9H1Z",
  triangle: "M5,0L10,9H0Z",
  diamond: "M5,0L9,5L5,10L1,5Z",
  inverted_triangle: "M5,10L10,1H0Z",
  x: "M0,1L1,0L10,9L9,10ZM9,0L10,1L1,10L0,9Z",
};

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// What can be singled out: { key, label, color, shape }.
function legendEntries(scale, scatters) {
  const entry = (key, label) => ({ key, label, color: scale.palette.at(key), shape: shapeOf(scale, key) });
  const entries = (scale.listed ?? []).map((code) => entry(code, scale.labels[code]));
  if (scale.codes?.includes(-1)) entries.push(entry(-1, "(no value)"));
  if (scatters.some(({ plot }) => plot.firstDenoised < plot.at.length)) {
    entries.push({ key: DENOISED, label: "denoised", color: INK, shape: "x" });
  }
  return entries;
}

function unlisted(scale) {
  const more = scale.labels ? scale.labels.length - scale.listed.length : 0;
  return more > 0 ? `and ${more.toLocaleString("en")} more, with the same marks` : "";
}

function rampEnds({ low, high, has_lower, has_higher }) {
  const digits = clamp(3 + Math.ceil(Math.log10(Math.abs(high) / (high - low))), 4, 15);
  return [`${has_lower ? "≤ " : ""}${rounded(low, digits)}`, `${has_higher ? "≥ " : ""}${rounded(high, digits)}`];
}

function drawMark(context, { color, shape }) {
  context.fillStyle = color;
  context.fill(new Path2D(OUTLINES[shape]));
}

function drawRamp(context, scale) {
  const shades = scale.palette.slice(0, -1);
  shades.forEach((shade, i) => {
    context.fillStyle = shade;
    context.fillRect((200 * i) / shades.length, 0, 200 / shades.length + 1, 10);
  });
}

// A canvas is printed with its colours, which a background is not.
function swatch(className, width, draw) {
  const canvas = element("canvas", { className, width: 4 * width, height: 40, ariaHidden: "true" });
  const context = canvas.getContext("2d");
  context.scale(4, 4);
  draw(context);
  return canvas;
}

function fillLegend(list, look, scatters) {
  const { scale } = look, text = (words) => element("span", { textContent: words });
  const add = (...children) => list.append(element("li", {}, ...children));
  list.replaceChildren();
  if (scale.name) add(element("b", {}, text(scale.name)));
  if ("low" in scale) {
    const [low, high] = rampEnds(scale);
    add(text(low), swatch("ramp", 200, (context) => drawRamp(context, scale)), text(high));
  }
  for (const entry of legendEntries(scale, scatters)) {
    const mark = swatch("swatch", 10, (context) => drawMark(context, entry));
    const button = element("button", { ariaPressed: "false" }, mark, text(entry.label));
    button.onclick = () => {
      look.singled = look.singled === entry.key ? undefined : entry.key;
      for (const other of list.querySelectorAll("button")) {
        other.ariaPressed = String(other === button && look.singled === entry.key);
      }
      for (const scatter of scatters) scatter.paint();
    };
    add(button);
  }
  if (unlisted(scale)) add(text(unlisted(scale)));
}

// The plot as it is now, with its title above and its legend beside it.
function withLegend(scatter) {
  const { scale } = scatter.look, plot = scatter.picture(), ratio = devicePixelRatio, LINE = 20;
  const cut = (text) => (text.length > 80 ? `${text.slice(0, 39)}…${text.slice(-40)}` : text);
  const lines = [
    ...(scale.name ? [{ label: scale.name }] : []),
    ...("low" in scale ? [{ label: "", ramp: true }, { label: rampEnds(scale).join(" to ") }] : []),
    ...legendEntries(scale, [scatter]),
    ...(unlisted(scale) ? [{ label: unlisted(scale) }] : []),
  ];
  const canvas = element("canvas"), context = canvas.getContext("2d"), font = "13px sans-serif";
  context.font = font;
  const widths = lines.map(({ label, ramp }) => (ramp ? 200 : context.measureText(cut(label)).width));
  const [width, height] = [plot.width / ratio, plot.height / ratio];
  canvas.width = ratio * (width + 40 + Math.max(0, ...widths));
  canvas.height = ratio * (2 * LINE + Math.max(height, LINE * lines.length));
  context.scale(ratio, ratio);
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(plot, 0, 1.5 * LINE, width, height);
  Object.assign(context, { font, fillStyle: INK });
  context.fillText(scatter.plot.title, 8, LINE);
  context.translate(width + 12, 1.8 * LINE);
  for (const line of lines) {
    if (line.ramp) drawRamp(context, scale);
    if (line.shape) drawMark(context, line);
    context.fillStyle = INK;
    context.fillText(cut(line.label), line.shape ? 16 : 0, 10);
    context.translate(0, LINE);
  }
  return canvas;
}
