# shellcheck shell=bash
# Where hotprobe offers nothing, bash completes a file name.
_hotprobe() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f 1)
}
complete -o default -F _hotprobe hotprobe
