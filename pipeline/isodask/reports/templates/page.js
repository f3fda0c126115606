// Joins the plots to the page: the pointer, the keyboard, the menus, saving, printing and copying.
const tooltip = document.getElementById("tooltip"), ring = document.getElementById("ring");
const MOUSE_REACH = 12, FINGER_REACH = 24;

// Marks a row and says what it is. Without one, it closes.
function describe(point) {
  tooltip.hidden = ring.hidden = point === undefined;
  if (tooltip.hidden) return;
  Object.assign(ring.style, { left: `${point.x}px`, top: `${point.y}px`, width: `${point.size + 8}px` });
  const cells = [["row", String(data.rows[point.at])], ...data.columns.map(([name, all]) => [name, all[point.at]])];
  tooltip.replaceChildren(
    ...(sheet ? [thumbnail(point.at, 112)] : []),
    ...cells.flatMap(([name, value]) => [element("dt", { textContent: name }), element("dd", { textContent: value || "–" })]),
  );
  // Measured at the corner, where the window's edge does not squeeze it.
  tooltip.style.inset = "0 auto auto 0";
  const beside = (at, length, room) => Math.max(0, at + length + 32 < room ? at + 14 : at - length - 14);
  tooltip.style.top = `${beside(point.y, tooltip.offsetHeight, innerHeight)}px`;
  tooltip.style.left = `${beside(point.x, tooltip.offsetWidth, innerWidth)}px`;
}

function followPointer(scatter, frame) {
  let pressed;
  const on = (type, act) => frame.addEventListener(type, act, { capture: true, passive: true });
  on("pointermove", ({ pointerType, buttons, clientX, clientY }) => {
    if (pointerType === "mouse") describe(buttons ? undefined : scatter.nearest(clientX, clientY, MOUSE_REACH));
  });
  on("pointerdown", (event) => (pressed = event.isPrimary ? event : undefined));
  on("pointerup", ({ clientX, clientY }) => {
    const tapped = pressed && Math.hypot(clientX - pressed.clientX, clientY - pressed.clientY) < 10;
    describe(tapped ? scatter.nearest(clientX, clientY, FINGER_REACH) : undefined);
  });
  frame.onpointerleave = ({ pointerType }) => pointerType === "mouse" && describe();
  frame.ondblclick = () => scatter.view.reset();
}

function followControls(scatter, frame) {
  const actions = {
    "+": () => scatter.move(2),
    "=": () => scatter.move(2),
    "-": () => scatter.move(0.5),
    0: () => scatter.view.reset(),
    ArrowLeft: () => scatter.move(1, -0.1, 0),
    ArrowRight: () => scatter.move(1, 0.1, 0),
    ArrowDown: () => scatter.move(1, 0, -0.1),
    ArrowUp: () => scatter.move(1, 0, 0.1),
    Enter: () => describe(scatter.nearest(...scatter.middle(), Infinity)),
    Escape: () => {},
  };
  frame.onkeydown = (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    describe();
    actions[event.key]();
  };
  for (const button of scatter.root.querySelectorAll("[data-key]")) button.onclick = actions[button.dataset.key];
  scatter.root.querySelector("[data-save]").onclick = () => {
    element("a", { href: withLegend(scatter).toDataURL(), download: `${scatter.plot.title}.png` }).click();
  };
  for (const select of scatter.root.closest("section").querySelectorAll("[data-axis]")) {
    select.onchange = () => {
      scatter.shown[select.dataset.axis] = select.selectedIndex;
      scatter.showAxes();
    };
  }
}

// A page is laid out for paper too quickly for Bokeh to draw again, so a picture stands in.
function prepareToPrint(scatters) {
  for (const scatter of scatters) {
    const picture = scatter.picture(), paper = scatter.root.querySelector(".paper");
    Object.assign(paper, { width: picture.width, height: picture.height });
    paper.getContext("2d").drawImage(picture, 0, 0);
  }
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.onclick = async () => {
    const code = button.parentElement.querySelector("code");
    getSelection().selectAllChildren(code);
    button.textContent = await navigator.clipboard.writeText(code.textContent).then(() => "Copied", () => "Selected");
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
}

Bokeh.logger.set_level("warn");
const look = { scale: data.scales[0], singled: undefined };
const scatters = [...document.querySelectorAll("[data-plot]")].map((root) => new Scatter(root, look));
const legend = document.getElementById("legend"), menu = document.getElementById("colors");
if (legend) fillLegend(legend, look, scatters);
menu?.addEventListener("change", () => {
  Object.assign(look, { scale: data.scales[menu.selectedIndex], singled: undefined });
  fillLegend(legend, look, scatters);
  for (const scatter of scatters) scatter.paint();
});
document.getElementById("images")?.addEventListener("change", ({ target }) => {
  for (const { thumbnails } of scatters) thumbnails.renderer.visible = target.checked;
  describe();
});
for (const scatter of scatters) {
  await scatter.show();
  scatter.onchange = () => describe();
  followPointer(scatter, scatter.root.querySelector(".frame"));
  followControls(scatter, scatter.root.querySelector(".frame"));
}
for (const change of ["scroll", "resize"]) addEventListener(change, () => describe());
addEventListener("beforeprint", () => prepareToPrint(scatters));
matchMedia("print").onchange = ({ matches }) => matches && prepareToPrint(scatters);
document.body.dataset.ready = "";
