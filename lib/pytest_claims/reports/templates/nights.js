// Lets a reader choose a night in each plot of the history, with the pointer or the arrow keys.
// A line then marks that night, and the text under the plot says what happened on it.

const dates = JSON.parse(document.querySelector("[data-dates]")?.dataset.dates ?? "[]");

for (const plot of document.querySelectorAll(".nights")) {
  const svg = plot.querySelector("svg");
  // The edges of the area that holds the data, in the pixels of the SVG.
  const [left, right, top, bottom] = plot.dataset.box.split(" ").map(Number);
  const nightWidth = (right - left) / dates.length;
  const cursor = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
  cursor.classList.add("cursor");
  let night = dates.length - 1;

  const showNight = (wanted) => {
    night = Math.max(0, Math.min(wanted, dates.length - 1));
    cursor.setAttribute("d", `M${left + (night + 0.5) * nightWidth} ${top}V${bottom}`);
    const reading = JSON.parse(plot.dataset.readings)[night];
    plot.querySelector(".reading").textContent = `${dates[night]}: ${reading}`;
  };
  for (const pointing of ["pointermove", "pointerdown"]) {
    svg.addEventListener(pointing, (event) => {
      const onScreen = new DOMPoint(event.clientX, event.clientY);
      const inPlot = onScreen.matrixTransform(svg.getScreenCTM().inverse());
      showNight(Math.floor((inPlot.x - left) / nightWidth));
    });
  }
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (step) {
      event.preventDefault();
      showNight(night + step);
    }
  });
}

// Open the list of runs for printing, in browsers that can't do so by style alone.
addEventListener("beforeprint", () => (document.getElementById("runs").open = true));
