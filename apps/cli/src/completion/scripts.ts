/**
 * Each script passes the words so far to `softmetal __complete`, which prints a candidate a line.
 * Where there is none, the shell completes file names.
 */
export const SCRIPTS = {
  bash: `
_softmetal() {
  mapfile -t COMPREPLY < <("$1" __complete "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _softmetal softmetal`,

  zsh: `
#compdef softmetal
_softmetal() {
  local -a found
  found=(\${(f)"$(\${words[1]} __complete "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _softmetal ]]; then _softmetal "$@"; else compdef _softmetal softmetal; fi`,

  fish: `
function __softmetal_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l found ($words[1] __complete $words[2..] "$current" 2>/dev/null)
  if set -q found[1]
    printf '%s\\n' $found
  else
    __fish_complete_path "$current"
  end
end
complete -c softmetal -f -a '(__softmetal_complete)'`,
};
