# shellcheck shell=sh
# Pinned sets of npm and PyPI packages, installed under the target folder. Source it after lib.sh, and call these from
# the root of the checkout.

# Puts Node 22 or later on PATH.
use_node() {
    if has node && node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)'; then return; fi
    node_folder=$(target_folder)/tools/node
    if [ ! -x "$node_folder/bin/node" ]; then
        has micromamba || fail "put Node 22 or later on PATH, or install micromamba, which fetches it from conda-forge"
        conda_install "$node_folder" nodejs=24.16 >&2
    fi
    PATH=$node_folder/bin:$PATH
}

# use_npm SET installs scripts/npm/SET in $npm_folder, and puts its programs on PATH. Node looks for packages beside a
# script, so a script that imports them runs from a copy there.
# To change a set, run in its folder: npm install --package-lock-only --omit-lockfile-registry-resolved -E PACKAGE@VERSION
use_npm() {
    use_node
    npm_folder=$(target_folder)/tools/npm/$1
    if ! cmp -s "scripts/npm/$1/package-lock.json" "$npm_folder/installed"; then
        mkdir -p "$npm_folder"
        cp "scripts/npm/$1/package.json" "scripts/npm/$1/package-lock.json" "$npm_folder"
        (cd "$npm_folder" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error >&2) || fail "npm failed"
        cp "scripts/npm/$1/package-lock.json" "$npm_folder/installed"
    fi
    PATH=$npm_folder/node_modules/.bin:$PATH
}

# use_pip SET installs scripts/pip/SET.txt in an environment of its own, and puts its `python` and programs on PATH.
use_pip() {
    pip_folder=$(target_folder)/tools/pip/$1
    if ! cmp -s "scripts/pip/$1.txt" "$pip_folder/installed"; then
        python3 -m venv --clear "$pip_folder" || fail "Python is needed, with venv: apt-get install python3-venv"
        "$pip_folder/bin/pip" install --quiet --disable-pip-version-check --requirement "scripts/pip/$1.txt" >&2 ||
            fail "pip failed"
        cp "scripts/pip/$1.txt" "$pip_folder/installed"
    fi
    PATH=$pip_folder/bin:$PATH
}

# Puts a Rust that builds for WebAssembly on PATH. A target's library fits only its own compiler, so both are fetched.
use_wasm_rust() {
    [ ! -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ] || return 0
    rust_folder=$(target_folder)/tools/wasm-rust
    if [ ! -d "$rust_folder/lib/rustlib/wasm32-unknown-unknown" ]; then
        has micromamba ||
            fail "run \`rustup target add wasm32-unknown-unknown\`, or install micromamba, which fetches it from conda-forge"
        # What they depend on is a C compiler, which is here already.
        conda_install "$rust_folder" --no-deps rust=1.94.0 "rust-std-$(rustc --print host-tuple)=1.94.0" \
            rust-std-wasm32-unknown-unknown=1.94.0 >&2
    fi
    PATH=$rust_folder/bin:$PATH
}
