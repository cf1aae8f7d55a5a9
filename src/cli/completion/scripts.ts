// The scripts name no command or option. They ask the installed waybill at each Tab, so a saved one never goes out of date.
// None of them lets the shell expand what comes back.

const BASH = `# Tab completion of waybill for bash.
_waybill() {
  local kind reply
  COMPREPLY=()
  {
    read -r kind
    while IFS= read -r reply; do COMPREPLY+=("$reply"); done
  } < <(command waybill __complete bash "§{COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null </dev/null)
  case $kind in
    words) compopt +o default 2>/dev/null ;;
    programs)
      compopt -o filenames 2>/dev/null
      while IFS= read -r reply; do COMPREPLY+=("$reply"); done < <(compgen -c -- "$2") ;;
  esac
  return 0
}
complete -o default -F _waybill waybill`;

const ZSH = String.raw`#compdef waybill
# Tab completion of waybill for zsh.
_waybill() {
  local -a lines offered
  local line value
  lines=("§{(@f)$(command waybill __complete zsh "§{(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null </dev/null)}")
  case $lines[1] in
    files) compset -P 1 '--*='; _files ;;
    programs) _command_names -e ;;
    words)
      for line in "§{(@)lines[2,-1]}"; do
        line=§{line//\\/\\\\}
        value=§{line%%$'\t'*}
        offered+=("§{value//:/\\:}§{§{line#*$'\t'}:+:}§{line#*$'\t'}")
      done
      _describe waybill offered ;;
  esac
}
if [[ $funcstack[1] == _waybill ]]; then
  _waybill "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
  compdef _waybill waybill
fi`;

const FISH = String.raw`# Tab completion of waybill for fish.
function __waybill_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l lines (command waybill __complete fish $words "$current" 2>/dev/null </dev/null)
    switch "$lines[1]"
        case files
            complete -C "__waybill_takes_files $current"
        case programs
            complete -C "$current"
        case words
            set -e lines[1]
            string join \n -- $lines
    end
end
complete -c waybill -e
complete -c waybill -f -a '(__waybill_complete)'`;

/** "§" stands for the dollar sign before a brace, which would be JavaScript's own here. */
const written = (script: string) => script.replaceAll("§", "$");

export const SCRIPTS = { bash: written(BASH), zsh: written(ZSH), fish: written(FISH) };
