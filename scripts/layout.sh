# shellcheck shell=sh
# What goes where, for both `make deb` and `make install`. Source it after lib.sh.

# lay_out PROGRAMS FOLDER PREFIX fills the empty FOLDER with all that is to be installed under PREFIX.
lay_out() (
    from=$1 to=$2 prefix=$3
    umask 022
    mkdir -p "$to/bin" "$to/lib/systemd/system" "$to/share/pawl/apparmor" "$to/share/man/man1" "$to/share/man/man8"

    # put PATH writes standard input there.
    put() {
        mkdir -p "$(dirname "$to/$1")"
        cat >"$to/$1"
    }

    for program in pawl $HELPERS; do
        [ -x "$from/$program" ] || fail "there is no $from/$program: run \`make\` first, or set PROGRAMS"
        install --strip --strip-program "${STRIP:-strip}" "$from/$program" "$to/bin"
    done
    (cd "$to/bin" && sha256sum -- *) >"$to/share/pawl/programs.sha256"

    cp -R deploy/systemd/. "$to/lib/systemd/system"
    put lib/sysusers.d/pawl.conf <deploy/sysusers.conf
    put lib/tmpfiles.d/pawl.conf <deploy/tmpfiles.conf

    profile=$(cat deploy/apparmor/pawl-worker)
    printf '%s\n' "${profile%%/usr/bin/*}$prefix/bin/${profile#*/usr/bin/}" | put share/pawl/apparmor/pawl-worker
    put share/pawl/apparmor/switch.sh <deploy/apparmor/switch.sh

    "$from/pawl" manuals "$to/share/man/man1"
    for program in $HELPERS; do
        echo '.so man8/pawl-gate.8' | put "share/man/man8/$program.8"
    done
    put share/man/man8/pawl-gate.8 <deploy/man/pawl-gate.8
    gzip -9 --no-name "$to"/share/man/man?/*

    for pair in bash:bash-completion/completions/pawl zsh:zsh/site-functions/_pawl \
        fish:fish/vendor_completions.d/pawl.fish; do
        script=$("$from/pawl" completions "${pair%:*}")
        printf '%s\n' "$script" | put "share/${pair#*:}"
    done

    for page in README.md ARCHITECTURE.md CHANGELOG.md LICENSE-* docs/*.md docs/*.png docs/*.svg specs/*.md; do
        put "share/doc/pawl/$page" <"$page"
    done

    # Whatever the umask of the checkout was.
    chmod -R u=rwX,go=rX "$to"
)
