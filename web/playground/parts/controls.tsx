import type { ReactNode } from "react";
import { Text } from "../../shared/text.tsx";

interface ActionProps {
  children: ReactNode;
  onClick(): void;
  isOff?: boolean;
  isPrimary?: boolean;
}

/** Unlike a disabled button, it keeps the keyboard's focus when pressing it turns it off. */
export function Action({ children, onClick, isOff = false, isPrimary = false }: ActionProps) {
  return (
    <button
      type="button"
      className={isPrimary ? "primary" : undefined}
      aria-disabled={isOff}
      onClick={isOff ? undefined : onClick}
    >
      {children}
    </button>
  );
}

interface ChoicesProps {
  label: string;
  names: readonly string[];
  chosen: string | undefined;
  onChoose(name: string): void;
  look?: "chips" | "tabs";
}

export function Choices({ label, names, chosen, onChoose, look = "chips" }: ChoicesProps) {
  return (
    <fieldset className={look} aria-label={label}>
      {names.map((name) => (
        <button key={name} type="button" aria-pressed={name === chosen} onClick={() => onChoose(name)}>
          <Text>{name}</Text>
        </button>
      ))}
    </fieldset>
  );
}

export function Download({ name, text }: { name: string; text: string }) {
  function save() {
    const href = URL.createObjectURL(new Blob([text]));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
  return <Action onClick={save}>Save {name}</Action>;
}
