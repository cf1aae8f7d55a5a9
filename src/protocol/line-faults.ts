/** Why a line is not JSON, where the cause is how its file was saved. Event files and chains share these words. */
export function savedWrongly(line: string): string | undefined {
  if (line.includes("{\0") && line.includes('"\0')) return "it is UTF-16 text; save the file as UTF-8";
  if (/\}[ \t]*\r\s*\{/.test(line)) {
    return "its lines end in a carriage return (CR) alone; save the file with LF or CRLF line endings";
  }
  return undefined;
}
