const dates = JSON.parse(document.querySelector("[data-dates]")?.dataset.dates ?? "[]");

for (const plot of document.querySelectorAll(".nights")) {
  const svg = plot.querySelector("svg");
  const [left, right, top, bottom] = plot.dataset.box.split(" ").map(Number);
  const width = (right - left) / dates.length;
  const cursor = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
  cursor.classList.add("cursor");
  let night = dates.length - 1;

  const show = (wanted) => {
    night = Math.max(0, Math.min(wanted, dates.length - 1));
    cursor.setAttribute("d", `M${left + (night + 0.5) * width} ${top}V${bottom}`);
    const reading = JSON.parse(plot.dataset.readings)[night];
    plot.querySelector(".reading").textContent = `${dates[night]}: ${reading}`;
  };
  for (const pointing of ["pointermove", "pointerdown"]) {
    svg.addEventListener(pointing, (event) => {
      const point = new DOMPoint(event.clientX, event.clientY);
      show(Math.floor((point.matrixTransform(svg.getScreenCTM().inverse()).x - left) / width));
    });
  }
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (step) {
      event.preventDefault();
      show(night + step);
    }
  });
}

// For browsers that can't show what a closed element holds by style alone.
addEventListener("beforeprint", () => (document.getElementById("runs").open = true));
