# shellcheck shell=bash
# Where hotprobe offers nothing, bash completes a file name.
_hotprobe() {
  local word words=() joins=''
  # Bash splits at each colon, which would turn one argument into three.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    if [[ ${#words[@]} -gt 0 && ($word == : || -n $joins) ]]; then words[-1]+=$word; else words+=("$word"); fi
    [[ $word == : ]] && joins=yes || joins=''
  done
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete -- "${words[@]}" 2>/dev/null | cut -f 1)
}
complete -o default -F _hotprobe hotprobe
