echo "$shared"
