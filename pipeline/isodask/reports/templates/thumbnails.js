// Rows that are images: under the pointer, and spread over the map.
const THUMBNAIL_PIXELS = 36;
const sheet = data.atlas && Object.assign(new Image(), { src: data.atlas.url });
await sheet?.decode();

// That of the row at this position in `data.rows`, with its longer side this long.
function thumbnail(at, side, frame) {
  const { across, width, height } = data.atlas, zoom = side / Math.max(width, height);
  const canvas = Object.assign(document.createElement("canvas"), { width: zoom * width, height: zoom * height });
  const context = Object.assign(canvas.getContext("2d"), { strokeStyle: frame, lineWidth: side / 9 });
  const [left, top] = [(at % across) * width, Math.floor(at / across) * height];
  context.imageSmoothingEnabled = false;
  context.drawImage(sheet, left, top, width, height, 0, 0, canvas.width, canvas.height);
  if (frame) context.strokeRect(0, 0, canvas.width, canvas.height);
  return canvas;
}

// Draws some of the rows in view as images, spread over the frame.
class Thumbnails {
  constructor(scatter) {
    const { figure } = scatter, { width, height } = data.atlas, zoom = THUMBNAIL_PIXELS / Math.max(width, height);
    this.scatter = scatter;
    this.source = new Bokeh.ColumnDataSource({ data: { url: [], x: [], y: [] } });
    this.sides = [zoom * width, zoom * height];
    this.rows = new Set();
    const [w, h] = this.sides.map((value) => ({ value, units: "screen" }));
    const places = { url: { field: "url" }, x: { field: "x" }, y: { field: "y" } };
    this.renderer = figure.image_url({ source: this.source, ...places, w, h, anchor: "center" });
  }

  // Whether a row is drawn as an image that reaches this far from its place.
  covers(index, ...offsets) {
    if (!this.renderer.visible || !this.rows.has(index)) return false;
    return offsets.every((offset, axis) => Math.abs(offset) <= this.sides[axis] / 2);
  }

  draw() {
    const { scatter } = this, chosen = [], gap = 1.5 * THUMBNAIL_PIXELS;
    scatter.eachVisible((i, x, y) => {
      if (chosen.every((other) => Math.abs(other.x - x) >= gap || Math.abs(other.y - y) >= gap)) chosen.push({ i, x, y });
    });
    this.rows = new Set(chosen.map(({ i }) => i));
    const [x, y] = scatter.shown.map((axis) => chosen.map(({ i }) => scatter.axes[axis].values[i]));
    const framed = ({ i }) => thumbnail(scatter.plot.at[i], 2 * THUMBNAIL_PIXELS, scatter.colorOf(i));
    const url = chosen.map((each) => framed(each).toDataURL());
    if (String([url, x, y]) !== this.drawn) this.source.data = { url, x, y };
    this.drawn = String([url, x, y]);
  }
}
