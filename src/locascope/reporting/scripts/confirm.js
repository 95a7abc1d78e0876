// The dialog that says what an action on many files will do, before it is done.
/* global button, dialog, element, part, query */
/* exported askFirst */

/**
 * @typedef {object} Preview
 * @property {string[]} lines
 * @property {string[]} [warnings]
 * @property {string} [option] The text of a checkbox, which starts unticked.
 * @property {string} verb The text of the button.
 * @property {() => void} [act] None if there is nothing to do.
 */

/**
 * @param {string} title
 * @param {(isTicked: boolean) => Preview} previewOf
 */
function askFirst(title, previewOf) {
  const box = query("#confirm-option input", HTMLInputElement);
  const draw = () => {
    const { lines, warnings = [], option, verb, act } = previewOf(box.checked);
    part("#confirm-lines").replaceChildren(
      ...lines.map((line) => element("p", {}, line)),
      ...warnings.map((line) => element("p", { className: "warning" }, line)),
    );
    part("#confirm-option").hidden = !option;
    part("#confirm-option span").textContent = option ?? "";
    Object.assign(button("#confirm .main"), { textContent: verb, disabled: !act });
    button("#confirm .main").onclick = () => {
      dialog("confirm").close();
      act?.();
    };
  };
  box.checked = false;
  box.onchange = draw;
  box.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    button("#confirm .main").click();
  };
  button("#confirm .cancel").onclick = () => dialog("confirm").close();
  part("#confirm h3").textContent = title;
  draw();
  dialog("confirm").showModal();
  button(`#confirm ${button("#confirm .main").disabled ? ".cancel" : ".main"}`).focus();
}
