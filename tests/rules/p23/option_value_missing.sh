while [ $# -gt 0 ]; do
  case "$1" in
    -o) output="$2"; shift 2 ;;  #! option-value-missing
    -i) input="${2:?}"; shift 2 ;;
    -n) test -n "$2" || exit 2; shift 2 ;;
    *) break ;;
  esac
done
