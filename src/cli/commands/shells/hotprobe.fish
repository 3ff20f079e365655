function __hotprobe_offers
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l offers (hotprobe complete -- $words[2..] "$current" 2>/dev/null)
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$current"
    end
end
complete -c hotprobe -f -a '(__hotprobe_offers)'
