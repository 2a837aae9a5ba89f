// Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
function copy(text) {
  const write = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", write);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", write);
  return isCopied;
}

for (const button of document.querySelectorAll(".command button, [data-copy]")) {
  const name = button.textContent;
  button.hidden = false;
  button.addEventListener("click", () => {
    const command = button.dataset.copy ? null : button.previousElementSibling;
    getSelection().selectAllChildren(command ?? button); // Safari copies only with a selection
    const isCopied = copy(command?.textContent ?? button.dataset.copy);
    button.textContent = isCopied ? "Copied" : "Could not copy";
    setTimeout(() => (button.textContent = name), 2000);
  });
}

for (const hint of document.querySelectorAll(".scroll-hint")) {
  const table = hint.nextElementSibling;
  const show = () => requestAnimationFrame(() => (hint.hidden = table.scrollWidth <= table.clientWidth));
  new ResizeObserver(show).observe(table);
}
