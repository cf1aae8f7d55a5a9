import { useEffect, useEffectEvent, useState } from "react";

const TYPING_MS = 200;

interface Props {
  label: string;
  value: string | undefined;
  /** The page's address with this text in it. */
  addressFor(text: string): string;
}

/** A search box whose text lives in the address. */
export function Filter({ label, value = "", addressFor }: Props) {
  const [typed, setTyped] = useState<string>();
  const go = useEffectEvent((text: string) => location.replace(addressFor(text)));
  useEffect(() => {
    if (typed === value) setTyped(undefined);
    if (typed === undefined) return undefined;
    const timer = setTimeout(() => go(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, value]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      value={typed ?? value}
      onChange={({ target }) => setTyped(target.value)}
    />
  );
}
