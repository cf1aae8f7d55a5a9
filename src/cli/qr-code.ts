import { encodeQR } from "qr";
import { paint } from "./output.ts";

/** By which halves of a character are dark. The light modules are the ones drawn, as most terminals are dark. */
const BLOCKS = ["█", "▀", "▄", " "];

/** Two rows of the code to a line. It has colours of its own, so that a light theme does not invert it. */
export function drawQrCode(text: string): string {
  const rows = encodeQR(text, "raw", { ecc: "low", border: 4 });
  const lineAt = (upper: boolean[], lower: boolean[] = []) =>
    upper.map((isDark, x) => BLOCKS[(isDark ? 2 : 0) + (lower[x] ? 1 : 0)]).join("");
  return rows
    .flatMap((row, y) => (y % 2 === 0 ? [paint(["whiteBright", "bgBlack"], lineAt(row, rows[y + 1]))] : []))
    .join("\n");
}
