// One scatter plot of those that scatter.py describes, drawn by Bokeh.
const data = JSON.parse(document.getElementById("scatter-data").textContent);
const [INK, MUTED, RULE, FADED] = ["#1c2430", "#5b6675", "#c9ced6", "#e6e8ec"];
const DENOISED = "denoised";
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function unpack(packed) {
  const values = new Float32Array(Uint8Array.from(atob(packed), (c) => c.charCodeAt(0)).buffer);
  const low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
  return { values, extent: values.reduce((a, b) => Math.max(a, b), low) - low };
}

// Classes that share a colour differ in shape.
function shapeOf(scale, code) {
  const turn = scale.labels && code >= 0 ? Math.floor(code / data.colors) : 0;
  return data.shapes[turn % data.shapes.length];
}

class Scatter {
  // `look` has the scale that colours the rows, and the class that is singled out, if one is.
  constructor(root, look) {
    this.root = root;
    this.look = look;
    this.plot = data.plots[root.dataset.plot];
    this.axes = this.plot.axes.map(unpack);
    this.shown = [0, 1];
    this.small = root.closest(".panels") !== null;
    this.source = new Bokeh.ColumnDataSource();
    this.figure = this.makeFigure();
    if (data.atlas && !this.small) this.thumbnails = new Thumbnails(this);
    this.sizeMarks();
    this.showAxes();
  }

  makeFigure() {
    // In a gallery the wheel and one finger scroll the page. A pinch or Ctrl still zooms.
    const zoom = new Bokeh.WheelZoomTool({ modifiers: this.small ? { ctrl: true } : {}, zoom_on_axis: false });
    const pans = !(this.small && matchMedia("(pointer: coarse)").matches);
    const figure = Bokeh.Plotting.figure({
      sizing_mode: "stretch_both",
      tools: pans ? [new Bokeh.PanTool(), zoom] : [zoom],
      toolbar_location: null,
      outline_line_color: RULE,
      min_border: 2,
    });
    figure.toolbar.active_scroll = zoom;
    for (const grid of figure.grid) grid.visible = false;
    for (const axis of figure.axis) {
      axis.setv({ visible: !this.small, axis_line_color: null, minor_tick_line_color: null });
      axis.setv({ major_tick_line_color: RULE, major_label_text_color: MUTED });
      axis.setv({ axis_label_text_color: MUTED, axis_label_text_font_style: "normal" });
    }
    const field = (name) => ({ field: name });
    const points = figure.scatter({
      source: this.source,
      ...{ x: field("x"), y: field("y"), marker: field("marker") },
      ...{ fill_color: field("color"), line_color: field("color") },
    });
    this.glyph = points.glyph;
    for (const range of [figure.x_range, figure.y_range]) range.renderers = [points];
    if (this.plot.rowNames) {
      const look = { text_font_size: "11px", text_align: "center", text_color: INK, y_offset: -5 };
      figure.text({ source: this.source, x: field("x"), y: field("y"), text: field("name"), ...look });
      for (const range of [figure.x_range, figure.y_range]) range.range_padding = 0.2;
    }
    return figure;
  }

  async show() {
    this.view = await Bokeh.Plotting.show(this.figure, this.root.querySelector(".frame"));
    for (const range of [this.figure.x_range, this.figure.y_range]) {
      for (const end of [range.properties.start, range.properties.end]) end.change.connect(() => this.changed());
    }
    this.changed();
  }

  // The rows are drawn elsewhere, or otherwise. What follows from that waits until the view rests.
  changed() {
    this.onchange?.();
    clearTimeout(this.pending);
    this.pending = setTimeout(() => {
      this.sizeMarks();
      this.thumbnails?.draw();
    }, 150);
  }

  // The fewer rows are in view, the larger their marks.
  sizeMarks() {
    let count = this.plot.at.length;
    if (this.view) {
      count = 0;
      this.eachInFrame(() => count++);
    }
    const { clientWidth, clientHeight } = this.root;
    this.glyph.size = this.markSize = clamp(0.7 * ((clientWidth * clientHeight) / (count + 1)) ** 0.38, 1.2, 8);
  }

  showAxes() {
    const extents = this.shown.map((axis) => this.axes[axis].extent), flat = this.plot.dims === 1;
    const toScale = !flat && Math.max(...extents) < data.mostElongated * Math.min(...extents);
    const [across, up] = this.shown.map((axis) => this.plot.names[axis]);
    const [[xAxis], [yAxis]] = [[...this.figure.xaxis], [...this.figure.yaxis]];
    xAxis.axis_label = across;
    yAxis.axis_label = flat ? "spread at random" : toScale ? up : `${up}, not to scale`;
    if (flat) yAxis.setv({ major_label_text_font_size: "0px", major_tick_line_color: null });
    this.figure.match_aspect = toScale;
    this.paint();
    this.view?.reset();
  }

  codeOf(index) {
    return this.look.scale.codes?.[this.plot.at[index]] ?? 0;
  }

  colorOf(index) {
    return index < this.plot.firstDenoised ? this.look.scale.palette.at(this.codeOf(index)) : INK;
  }

  isFaded(index) {
    const { singled } = this.look;
    if (singled === DENOISED) return index < this.plot.firstDenoised;
    return singled !== undefined && singled !== this.codeOf(index);
  }

  paint() {
    const { scale } = this.look, all = [...this.plot.at.keys()];
    const order = [...all.filter((i) => this.isFaded(i)), ...all.filter((i) => !this.isFaded(i))];
    const [x, y] = this.shown.map((axis) => Float32Array.from(order, (i) => this.axes[axis].values[i]));
    const kept = (i) => i < this.plot.firstDenoised;
    this.source.data = {
      x,
      y,
      color: order.map((i) => (this.isFaded(i) ? FADED : this.colorOf(i))),
      name: order.map((i) => this.plot.rowNames?.[i] ?? ""),
      marker: order.map((i) => (kept(i) ? shapeOf(scale, this.codeOf(i)) : "x")),
    };
    if (this.view) this.changed();
  }

  // Zooms about the middle, and moves by shares of the frame.
  move(zoom, ...shifts) {
    [this.figure.x_range, this.figure.y_range].forEach((range, i) => {
      const span = range.end - range.start, middle = range.start + span * (0.5 + (shifts[i] ?? 0));
      range.have_updated_interactively = true;
      range.setv({ start: middle - span / zoom / 2, end: middle + span / zoom / 2 });
    });
  }

  // The middle of the frame, in the window's pixels.
  middle() {
    const { left, top } = this.view.el.getBoundingClientRect(), { hcenter, vcenter } = this.view.frame.bbox;
    return [left + hcenter, top + vcenter];
  }

  // Calls visit(index, x, y) for each point in the frame, in the window's pixels.
  eachInFrame(visit) {
    const { left, top } = this.view.el.getBoundingClientRect(), { frame } = this.view;
    const xs = frame.x_scale.v_compute(this.axes[this.shown[0]].values);
    const ys = frame.y_scale.v_compute(this.axes[this.shown[1]].values);
    for (let i = 0; i < xs.length; i++) {
      if (frame.bbox.contains(xs[i], ys[i])) visit(i, left + xs[i], top + ys[i]);
    }
  }

  eachVisible(visit) {
    this.eachInFrame((i, x, y) => this.isFaded(i) || visit(i, x, y));
  }

  // The row at a place in the window, with its place and size: a thumbnail that covers it, or else
  // the nearest point within a number of pixels.
  nearest(clientX, clientY, reach) {
    let found, covering, least = reach ** 2;
    this.eachVisible((i, x, y) => {
      const at = this.plot.at[i], distance = (x - clientX) ** 2 + (y - clientY) ** 2;
      if (this.thumbnails?.covers(i, clientX - x, clientY - y)) covering = { at, x, y, size: THUMBNAIL_PIXELS * Math.SQRT2 };
      if (distance <= least) [found, least] = [{ at, x, y, size: this.markSize }, distance];
    });
    return covering ?? found;
  }

  picture() {
    return this.view.export("png").canvas;
  }
}
