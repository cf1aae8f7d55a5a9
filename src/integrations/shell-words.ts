/** As in a shell, one that is never closed takes the rest of the script. */
const HERE_DOCUMENT = /((?<!<)<<-?[ \t]*(['"]?)([A-Za-z_]\w*)\2.*\n?)[\s\S]*?(?:^\t*\3$|(?![\s\S]))/gm;
const TOKEN =
  /(#.*|&?\d*[<>]+&?[ \t]*[^\s;&|()]*)|(&&|\|\||[;&|()`\n])|((?:[^\s;&|()`<>'"\\]|\\[\s\S]|'[^']*'|"(?:[^"\\]|\\[\s\S])*")+)/g;
const QUOTING = /\\\n|\\([\s\S])|'([^']*)'|"((?:[^"\\]|\\[\s\S])*)"/g;

export interface SimpleCommand {
  words: string[];
  /** The operator or bracket that ends it. A backtick is given as the bracket that it stands for. */
  end: string;
}

/** The simple commands of a script, empty ones too. Nothing is expanded, and comments and redirections are dropped. */
export function commandsIn(script: string): SimpleCommand[] {
  const commands: SimpleCommand[] = [];
  let words: string[] = [];
  let isInBackticks = false;
  for (const [, , separator, word] of script.replace(HERE_DOCUMENT, "$1").matchAll(TOKEN)) {
    if (word && word !== "\\\n") words.push(word.replace(QUOTING, "$1$2$3"));
    if (!separator) continue;
    if (separator === "`") isInBackticks = !isInBackticks;
    const end = separator === "`" ? (isInBackticks ? "(" : ")") : separator;
    // What is substituted is a word of the command, and nobody knows which.
    commands.push({ words: separator === "`" && isInBackticks ? [...words, "$"] : words, end });
    words = [];
  }
  return [...commands, { words, end: "" }];
}
