import type { Link } from "../../../src/api/views.ts";
import { Text } from "../../shared/text.tsx";

/** The address is the forge's word, so it is a link only if it leads to a web page. */
export function ForgeLink({ number, url }: Link) {
  const words = <Text>{`#${number} at ${url}`}</Text>;
  return /^https?:\/\//.test(url) ? (
    <a href={url} target="_blank" rel="noreferrer">
      {words}
    </a>
  ) : (
    words
  );
}
