# shellcheck shell=sh
# What the full tests share, a throwaway deployment included.

# Other users must be able to reach the scratch folder.
export TMPDIR=/tmp
umask 022
. scripts/lib.sh
. scripts/deployment.sh
chmod 755 "$scratch"

# exec_as UID COMMAND... becomes that user, who needs no account, with no capabilities and no other groups.
exec_as() {
    user=$1
    shift
    exec setpriv --reuid "$user" --regid "$user" --clear-groups --inh-caps -all env HOME=/nonexistent "$@"
}

run_as() (
    exec_as "$@"
)

# copy_programs FROM TO copies the nine programs, for any user to run.
copy_programs() {
    mkdir -p "$2"
    for program in pawl $HELPERS; do
        install -s "$1/$program" "$2"
    done
}

# copy_checkout TO copies the files that git tracks, as they are now, for any user to read.
copy_checkout() {
    mkdir -p "$1"
    git -c safe.directory="$(pwd -P)" ls-files -z >"$scratch/tracked"
    xargs -0 cp --parents -t "$1" <"$scratch/tracked"
    chmod -R a+rX "$1"
}
