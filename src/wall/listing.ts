// Lists a folder that the agent could write, so that nothing which git can reach is passed over.
import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import { chmodSync, type Dirent, lstatSync, readdirSync, renameSync } from "node:fs";

function list(folder: Buffer): Dirent<Buffer>[] {
  const read = () => readdirSync(folder, { withFileTypes: true, encoding: "buffer" });
  try {
    return read();
  } catch {
    try {
      // Git can enter a folder that cannot be listed.
      const { mode } = lstatSync(folder);
      if (mode & 0o100) chmodSync(folder, mode | 0o400);
      return read();
    } catch {
      return [];
    }
  }
}

const inside = (folder: Buffer, name: Buffer) => Buffer.concat([folder, Buffer.from("/"), name]);

const holdsRepository = (folder: Buffer): boolean =>
  list(folder).some(
    (entry) =>
      /^(\.git|refs|commondir)$/i.test(entry.name.toString()) ||
      (entry.isDirectory() && holdsRepository(inside(folder, entry.name))),
  );

/** A name that is not UTF-8 cannot be followed as text, so such a folder is renamed if it holds a repository. */
function mendNames(folder: Buffer): void {
  for (const entry of list(folder)) {
    const path = inside(folder, entry.name);
    if (isUtf8(entry.name) || !entry.isDirectory() || !holdsRepository(path)) continue;
    chmodSync(folder, lstatSync(folder).mode | 0o700);
    renameSync(path, inside(folder, Buffer.from(`renamed-${randomUUID()}`)));
  }
}

export function entriesOf(folder: string): Dirent[] {
  const read = () => readdirSync(folder, { withFileTypes: true });
  try {
    const entries = read();
    if (!entries.some(({ name }) => name.includes("\uFFFD"))) return entries;
  } catch {
    // The slower way below opens what it can.
  }
  try {
    mendNames(Buffer.from(folder));
    return read();
  } catch {
    return [];
  }
}
