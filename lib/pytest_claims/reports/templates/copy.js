// The Copy buttons of the report, and the hint above a table that is too wide for the screen.

// Put text on the clipboard, and return whether that worked.
// Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
function copyToClipboard(text) {
  const supplyText = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supplyText);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", supplyText);
  return isCopied;
}

// A button copies its own data-copy attribute, or else the command that stands before it.
for (const button of document.querySelectorAll(".command button, [data-copy]")) {
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", () => {
    const command = button.dataset.copy ? null : button.previousElementSibling;
    getSelection().selectAllChildren(command ?? button); // Safari copies only with a selection
    const isCopied = copyToClipboard(command?.textContent ?? button.dataset.copy);
    button.textContent = isCopied ? "Copied" : "Could not copy";
    setTimeout(() => (button.textContent = label), 2000);
  });
}

for (const hint of document.querySelectorAll(".scroll-hint")) {
  const table = hint.nextElementSibling;
  const updateHint = () => {
    hint.hidden = table.scrollWidth <= table.clientWidth;
  };
  new ResizeObserver(() => requestAnimationFrame(updateHint)).observe(table);
}
