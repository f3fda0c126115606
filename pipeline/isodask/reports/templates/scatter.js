// Draws the scatter plots that scatter.py describes. Users' text enters by textContent only.
const data = JSON.parse(document.getElementById("scatter-data").textContent);
const tooltip = document.getElementById("tooltip");
const HOVER_PIXELS = 12;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (value, digits) => Number(value.toPrecision(digits));
const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function unpack(packed) {
  const values = new Float32Array(Uint8Array.from(atob(packed), (c) => c.charCodeAt(0)).buffer);
  const low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
  const high = values.reduce((a, b) => Math.max(a, b), low);
  return { values, middle: (low + high) / 2, extent: high - low };
}

// About `count` round values from low to high, as [value, text].
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => {
    const value = rounded((first + i) * step, 12);
    const plain = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6);
    return [value, plain ? String(value) : value.toExponential()];
  });
}

// A marker's pixels, as [offset in an image of this width, opacity].
function stamp(radius, cross, width) {
  const reach = Math.ceil(radius), pixels = [];
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const disc = radius + 0.5 - Math.hypot(x, y);
      const arms = radius / 9 + 0.5 - Math.abs(Math.abs(x) - Math.abs(y)) / Math.SQRT2;
      const opacity = Math.min(disc, cross ? arms : 1, 1);
      if (opacity > 0) pixels.push([4 * (y * width + x), opacity]);
    }
  }
  return pixels;
}

class Scatter {
  constructor(root) {
    this.plot = data.plots[root.dataset.plot];
    this.scale = data.scales[this.plot.scale];
    this.colors = this.scale.palette.map(rgb);
    this.axes = this.plot.axes.map(unpack);
    this.shown = [0, 1];
    this.canvas = root.querySelector("canvas");
    this.small = root.closest(".panels") !== null;
    this.reset();
    this.listen(root);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  listen(root) {
    const on = (type, act) => this.canvas.addEventListener(type, act, { passive: false });
    on("wheel", (event) => {
      // In a gallery the wheel scrolls the page. A pinch arrives with ctrlKey set.
      if (this.small && !event.ctrlKey) return;
      event.preventDefault();
      this.zoomBy(2 ** (-clamp(event.deltaY, -300, 300) / 300), event.offsetX, event.offsetY);
    });
    on("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.grip = this.toData(event.offsetX, event.offsetY);
      this.hover(event);
    });
    on("pointermove", (event) => {
      if (this.canvas.hasPointerCapture(event.pointerId)) {
        this.pin(this.grip, event.offsetX, event.offsetY);
      } else this.hover(event);
    });
    on("pointerleave", () => (tooltip.hidden = true));
    on("dblclick", () => this.reset());
    root.querySelector("[data-reset]").onclick = () => this.reset();
    for (const button of root.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoomBy(Number(button.dataset.zoom), ...this.view().middle);
    }
    for (const select of root.parentElement.querySelectorAll("[data-axis]")) {
      select.onchange = () => {
        this.shown[select.dataset.axis] = select.selectedIndex;
        this.reset();
      };
    }
  }

  // The frame in CSS pixels, and the pixels per unit along each axis.
  view() {
    const [left, bottom] = this.small ? [1, 1] : [72, 42];
    const size = [this.canvas.clientWidth - left - 1, this.canvas.clientHeight - bottom - 1];
    const extents = this.shown.map((axis) => this.axes[axis].extent);
    const toScale =
      this.plot.dims > 1 && Math.max(...extents) < data.mostElongated * Math.min(...extents);
    const fits = extents.map((extent, i) => (0.92 * this.zoom * size[i]) / (extent || 1));
    const [across, up] = toScale ? fits.map(() => Math.min(...fits)) : fits;
    const middle = [left + size[0] / 2, 1 + size[1] / 2];
    return { left, top: 1, size, middle, units: [across, -up], toScale };
  }

  toData(...pixel) {
    const { middle, units } = this.view();
    return pixel.map((at, i) => this.center[i] + (at - middle[i]) / units[i]);
  }

  reset() {
    this.zoom = 1;
    this.center = this.shown.map((axis) => this.axes[axis].middle);
    this.redraw();
  }

  zoomBy(factor, ...pixel) {
    const place = this.toData(...pixel);
    this.zoom = clamp(this.zoom * factor, 0.5, 1e5);
    this.pin(place, ...pixel);
  }

  // Pans so that a place in the data lies under a pixel.
  pin(place, ...pixel) {
    this.center = this.toData(...pixel).map((now, i) => this.center[i] + place[i] - now);
    this.redraw();
  }

  redraw() {
    tooltip.hidden = true;
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.draw());
  }

  // Calls visit(index, x, y) for each point in the frame, the lowest first.
  eachVisible(visit) {
    const { middle: [midX, midY], units: [unitX, unitY], size: [width, height] } = this.view();
    const [xs, ys] = this.shown.map((axis) => this.axes[axis].values);
    const [centerX, centerY] = this.center;
    for (let i = 0; i < xs.length; i++) {
      const x = (xs[i] - centerX) * unitX, y = (ys[i] - centerY) * unitY;
      if (2 * Math.abs(x) <= width && 2 * Math.abs(y) <= height) visit(i, midX + x, midY + y);
    }
  }

  isFaded(index) {
    return this.scale.singled !== undefined && this.scale.singled !== this.plot.codes[index];
  }

  draw() {
    const { canvas } = this, view = this.view();
    if (view.size[0] < 1) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.putImageData(this.paint(view), 0, 0);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.strokeStyle = "#c9ced6";
    context.strokeRect(view.left - 0.5, view.top - 0.5, view.size[0] + 1, view.size[1] + 1);
    if (!this.small) this.drawAxes(context, view);
  }

  // Writes pixels directly: a canvas path for each of 100,000 points is too slow to pan.
  paint({ size }) {
    const ratio = devicePixelRatio, { width, height } = this.canvas;
    const image = new ImageData(width, height), pixels = image.data.fill(255);
    let count = 1;
    this.eachVisible(() => count++);
    const radius = ratio * clamp(0.42 * ((size[0] * size[1]) / count) ** 0.38, 1, 4.5);
    const arm = radius + 1.5 * ratio;
    const dot = stamp(radius, false, width), cross = stamp(arm, true, width);
    const mark = (i, x, y, [red, green, blue]) => {
      // Held clear of the sides, where a marker would wrap around to the next line of pixels.
      const column = Math.round(clamp(x * ratio, arm + 1, width - arm - 1));
      const origin = 4 * (Math.round(y * ratio) * width + column);
      for (const pixel of i < this.plot.firstDenoised ? dot : cross) {
        const at = origin + pixel[0], opacity = pixel[1];
        pixels[at] += (red - pixels[at]) * opacity;
        pixels[at + 1] += (green - pixels[at + 1]) * opacity;
        pixels[at + 2] += (blue - pixels[at + 2]) * opacity;
      }
    };
    const faded = rgb("#e6e8ec"), ink = rgb("#1c2430");
    const color = (i) => (i < this.plot.firstDenoised ? this.colors.at(this.plot.codes[i]) : ink);
    this.eachVisible((i, x, y) => this.isFaded(i) && mark(i, x, y, faded));
    this.eachVisible((i, x, y) => this.isFaded(i) || mark(i, x, y, color(i)));
    return image;
  }

  drawAxes(context, { left, top, size, middle, units, toScale }) {
    const bottom = top + size[1], flat = this.plot.dims === 1;
    const marks = (i, spacing) => {
      const half = Math.abs(size[i] / units[i]) / 2, center = this.center[i];
      const values = ticks(center - half, center + half, size[i] / spacing);
      return values.map(([value, text]) => [middle[i] + (value - center) * units[i], text]);
    };
    Object.assign(context, { fillStyle: "#5b6675", font: "12px sans-serif", textAlign: "right" });
    if (!flat) for (const [y, text] of marks(1, 50)) context.fillText(text, left - 7, y + 4);
    context.textAlign = "center";
    for (const [x, text] of marks(0, 70)) context.fillText(text, x, bottom + 17);
    const [across, up] = this.shown.map((axis) => `dimension ${axis + 1}`);
    context.fillText(across, middle[0], bottom + 36);
    context.rotate(-Math.PI / 2);
    context.fillText(flat ? "spread at random" : toScale ? up : `${up} (not to scale)`, -middle[1], 12);
  }

  hover({ offsetX, offsetY, clientX, clientY }) {
    let nearest, least = HOVER_PIXELS ** 2;
    this.eachVisible((i, x, y) => {
      const distance = (x - offsetX) ** 2 + (y - offsetY) ** 2;
      if (distance <= least && !this.isFaded(i)) [nearest, least] = [i, distance];
    });
    tooltip.hidden = nearest === undefined;
    if (tooltip.hidden) return;
    const lines = this.describe(nearest).flatMap(([name, value]) => [
      element("dt", { textContent: name }),
      element("dd", { textContent: value || "–" }),
    ]);
    tooltip.replaceChildren(...lines);
    // Measured at the corner, where the window's edge does not squeeze it.
    tooltip.style.inset = "0 auto auto 0";
    const beside = (at, length, room) => Math.max(0, at + length + 32 < room ? at + 14 : at - length - 14);
    tooltip.style.top = `${beside(clientY, tooltip.offsetHeight, innerHeight)}px`;
    tooltip.style.left = `${beside(clientX, tooltip.offsetWidth, innerWidth)}px`;
  }

  describe(i) {
    const { plot, scale } = this;
    return [
      ["row", String(plot.rows[i])],
      ...(scale.labels ? [[scale.name || "label", scale.labels[plot.codes[i]]]] : []),
      ...plot.columns.map(([name, cells]) => [name, cells[i]]),
      ...(i >= plot.firstDenoised ? [["denoised", "yes"]] : []),
    ];
  }
}

function swatch(className, background) {
  const node = element("i", { className });
  node.style.background = background;
  return node;
}

function fillLegend(list, scale, scatters) {
  const text = (words) => element("span", { textContent: words, title: words });
  const add = (...children) => list.append(element("li", {}, ...children));
  const addClass = (code, label) => {
    const dot = swatch("swatch", scale.palette.at(code));
    const button = element("button", { ariaPressed: "false" }, dot, text(label));
    button.onclick = () => {
      scale.singled = scale.singled === code ? undefined : code;
      for (const other of list.querySelectorAll("button")) {
        other.ariaPressed = String(other === button && scale.singled === code);
      }
      for (const scatter of scatters) scatter.redraw();
    };
    add(button);
  };
  if (scale.name) add(element("b", {}, text(scale.name)));
  if (scale.labels) {
    scale.labels.slice(0, data.listed).forEach((label, code) => addClass(code, label));
    const more = scale.labels.length - data.listed;
    if (more > 0) add(text(`and ${more.toLocaleString("en")} more, in the same colours`));
  } else if ("low" in scale) {
    const ramp = swatch("ramp", `linear-gradient(to right, ${scale.palette.slice(0, -1)})`);
    const digits = clamp(3 + Math.ceil(Math.log10(Math.abs(scale.high) / (scale.high - scale.low))), 4, 15);
    add(text(rounded(scale.low, digits)), ramp, text(rounded(scale.high, digits)));
  }
  if (scatters.some(({ plot }) => plot.codes.includes(-1))) addClass(-1, "(no value)");
  if (scatters.some(({ plot }) => plot.firstDenoised < plot.rows.length)) add(text("✕ denoised"));
}

const scatters = [...document.querySelectorAll("[data-plot]")].map((root) => new Scatter(root));
for (const list of document.querySelectorAll("[data-scale]")) {
  const scale = data.scales[list.dataset.scale];
  fillLegend(list, scale, scatters.filter((scatter) => scatter.scale === scale));
}
