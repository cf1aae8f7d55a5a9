/** As in a shell, one that is never closed takes the rest of the script. */
const HERE_DOCUMENT = /((?<!<)<<-?[ \t]*(['"]?)([A-Za-z_]\w*)\2.*\n?)[\s\S]*?(?:^\t*\3$|(?![\s\S]))/gm;
const TOKEN =
  /(#.*|\d*[<>]+&?[ \t]*[^\s;&|()]*)|([;&|()`\n])|((?:[^\s;&|()`<>'"\\]|\\[\s\S]|'[^']*'|"(?:[^"\\]|\\[\s\S])*")+)/g;
const QUOTING = /\\\n|\\([\s\S])|'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"/g;

/** The simple commands of a script, as their words. Nothing is expanded, and comments and redirections are dropped. */
export function commandsIn(script: string): string[][] {
  const commands: string[][] = [[]];
  for (const [, , separator, word] of script.replace(HERE_DOCUMENT, "$1").matchAll(TOKEN)) {
    if (separator) commands.push([]);
    else if (word && word !== "\\\n") commands.at(-1)?.push(word.replace(QUOTING, "$1$2$3"));
  }
  return commands.filter((words) => words.length > 0);
}
