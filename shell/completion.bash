# shellcheck shell=bash
# Completes wirefft's commands, options and keys, by asking the program for them.

_wirefft() {
    local current=$2 previous=$3 words=
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z]\+\)  .*/\1/p')
    elif [[ $previous == -s || $previous == --set ]]; then
        words=$("$1" keys | awk '/^###/ { group = $2 } /^\| `/ { gsub("`", ""); print group "." $2 "=" }')
        compopt -o nospace 2>/dev/null
    elif [[ $current == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _wirefft wirefft
