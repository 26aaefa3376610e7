tag=$(cat release.json | jq -r '.tag')  #! jq-null-passes-check
test -z "$tag" && exit 1
name=$(jq -r '.name // empty' release.json)
[[ -z $name ]] && exit 1
