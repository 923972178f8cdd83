"""Scripts in place of click's, which miss `--option=value` in zsh and `~` in fish."""

ZSH = """\
#compdef foundry

_foundry_completion() {
    local -a response offered
    local kind name about
    response=("${(@f)$(env COMP_WORDS="${words[*]}" COMP_CWORD=$((CURRENT - 1)) \\
        _FOUNDRY_COMPLETE=zsh_complete foundry)}")
    compset -P '--[^=]#='
    for kind name about in "${response[@]}"; do
        case $kind in
            plain)
                name=${name//:/\\\\:}
                [[ $about == _ ]] && offered+=("$name") || offered+=("$name:$about") ;;
            dir) _files -/ ;;
            file) _files ;;
        esac
    done
    (( $#offered )) && _describe -V foundry offered
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _foundry_completion "$@"
else
    compdef _foundry_completion foundry
fi
"""

FISH = """\
function _foundry_completion
    set -l words (commandline -cp | string collect)
    set -l token (commandline -ct)
    set -l option (string match -r -- '^--[^=]+=' "$token")
    set -l asked _FOUNDRY_COMPLETE=fish_complete COMP_WORDS="$words" COMP_CWORD="$token"
    for line in (env $asked foundry)
        set -l offered (string split -m 1 , -- $line)
        if test "$offered[1]" = plain
            printf '%s\\n' "$option$offered[2]"
        else if test -n "$offered[1]"
            # What fish offers for a command that it does not know is paths.
            complete --do-complete "_foundry_takes_a_path $token"
        end
    end
end

complete --no-files --command foundry --arguments '(_foundry_completion)'
"""
