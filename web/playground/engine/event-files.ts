import { messageOf } from "../../../src/protocol/errors.ts";

const MAX_MIB = 16;

export interface EventFile {
  name: string;
  text: string;
}

async function textOf(file: File): Promise<string> {
  try {
    // `file.text()` would also read UTF-16, which the command does not.
    return new TextDecoder().decode(await file.arrayBuffer());
  } catch (error) {
    const cause = messageOf(error);
    throw new Error(
      `${file.name} could not be opened. Choose files, not a folder. The browser reported: ${cause}`,
    );
  }
}

/** All of the files or none, as with the command. Files of one name, from different folders, are numbered. */
export async function openEventFiles(files: readonly File[]): Promise<EventFile[]> {
  if (files.reduce((bytes, { size }) => bytes + size, 0) > MAX_MIB * 2 ** 20) {
    const which = files.length === 1 ? `${files[0]?.name} is` : "Together, these files are";
    throw new Error(
      `${which} over ${MAX_MIB} MiB, which is too much for this page. Use waybill status in a terminal.`,
    );
  }
  const opened = new Map<string, string>();
  for (const file of files) {
    let name = file.name;
    for (let copy = 2; opened.has(name); copy++) name = `${file.name} (${copy})`;
    opened.set(name, await textOf(file));
  }
  return [...opened].map(([name, text]) => ({ name, text }));
}
