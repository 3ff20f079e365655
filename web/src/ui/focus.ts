/** A handler for a container: Up and Down move among those of its elements. */
export function moveFocusAmong(selector: string): (event: KeyboardEvent) => void {
  return (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const items = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(selector)];
    const at = items.indexOf(event.target as HTMLElement);
    if (!step || at < 0) return;
    event.preventDefault();
    items.at(Math.max(0, at + step))?.focus();
  };
}
