#compdef hotprobe
_hotprobe() {
  local -a offers
  offers=(${(f)"$(${~words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  offers=(${offers/$'\t'/:})
  if (($#offers)); then _describe hotprobe offers; else _files; fi
}
# As a file in $fpath it is called; when it is sourced it registers itself.
if [[ $funcstack[1] == _hotprobe ]]; then _hotprobe "$@"; else compdef _hotprobe hotprobe; fi
