# shellcheck shell=bash
# Completion for parspan. Verbs, options and their values are read from what --help prints.
# cur, prev, words, cword and split belong to bash-completion's conventions.

_parspan_words() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# The folders that are profiles, or else any, since those may lead to one.
_parspan_profiles() {
  local folder profiles=()
  _filedir -d
  for folder in "${COMPREPLY[@]}"; do
    [[ -e $folder/parspan-run ]] && profiles+=("$folder")
  done
  ((${#profiles[@]} == 0)) || COMPREPLY=("${profiles[@]}")
}

# Takes an option's placeholder and its description, which may be a list: "a (...), b or c".
_parspan_value() {
  local list
  # shellcheck disable=SC2001 # a pattern would need extglob
  list=$(sed 's/ ([^)]*)//g' <<<"$2")
  case $1 in
  FILE | LIBRARY) _filedir ;;
  FOLDER) _filedir -d ;;
  PROFILE) _parspan_profiles ;;
  *) [[ $list =~ ^([a-z]+,\ )*[a-z]+\ or\ [a-z]+$ ]] && _parspan_words "${list//@(,| or)/}" ;;
  esac
}

# Takes a verb's --help, whose second line is its usage.
_parspan_argument() {
  local option placeholder description usage
  option=$(sed -En 's/^  (-[a-z], )?(--[a-z-]+)=/\1\2 /p' <<<"$1" | grep -E -- "(^| )${prev//[^a-z-]/}[, ]")
  usage=$(sed -n 2p <<<"$1")
  if [[ $prev == -* && $option ]]; then
    read -r _ placeholder description <<<"${option#-?, }"
    _parspan_value "$placeholder" "$description"
  elif [[ $split == true ]]; then
    return
  elif [[ $cur == -* ]]; then
    _parspan_words "$(sed -En 's/^  (-[a-z], )?(--[a-z-]+).*/\2/p' <<<"$1")"
  elif [[ $usage == *@(PROFILE|BASE|FOLDER)* ]]; then
    _parspan_profiles
  elif [[ $usage == *PROGRAM* ]]; then
    _parspan_words --
  fi
}

_parspan() {
  # shellcheck disable=SC2034 # _init_completion sets them
  local cur prev words cword split i command=$1
  _init_completion -s || return
  __expand_tilde_by_ref command
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then
      _command_offset $((i + 1))
      return
    fi
  done
  if ((cword == 1)) && [[ $cur == -* ]]; then
    _parspan_words '--help --version'
  elif ((cword == 1)) || [[ ${words[1]} == help ]]; then
    _parspan_words "$("$command" --help 2>/dev/null | sed -En 's/^  ([a-z]+) .*/\1/p')"
  else
    _parspan_argument "$("$command" "${words[1]}" --help 2>/dev/null)"
  fi
}

complete -F _parspan parspan
