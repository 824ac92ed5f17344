//! What every `files` domain hides and protects, unless the law lifts it.

/// Secrets, in gitignore syntax. They cannot be read, listed, searched or changed.
#[rustfmt::skip]
pub const DEFAULT_HIDE: &[&str] = &[
    // Environment files, but not the blank forms that projects commit.
    ".env", ".env.*", ".env~", ".env-*", ".envrc.local", ".envrc.private", ".dev.vars",
    "!.env*.example", "!.env*.sample", "!.env*.template", "!.env*.tmpl", "!.env*.dist", "!.env*.defaults",
    "!.env*.schema", "!.env-example", "!.env-sample", "!.env-template",
    // Private keys and key stores.
    "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "ssh_host_*_key",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx",
    ".ssh", ".gnupg", ".password-store",
    // Not the public lists of certificate authorities, which Python's certifi and gRPC load as they start.
    "!cacert.pem", "!roots.pem",
    // Where tools keep their credentials.
    ".netrc", "_netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg",
    ".vault-token", ".aws", ".azure", ".kube", ".credentials.json", "credentials.tfrc.json",
    "*.tfstate", "*.tfstate.backup",
    "**/.cargo/credentials", "**/.cargo/credentials.toml", "**/.gem/credentials", "**/.docker/config.json",
    "**/.codex/auth.json", "**/.gemini/oauth_creds.json", "**/.config/gcloud", "**/.config/gh/hosts.yml",
    "**/.m2/settings.xml", "**/.m2/settings-security.xml", "**/.gradle/gradle.properties", "**/composer/auth.json",
    "**/.composer/auth.json", "**/pypoetry/auth.toml", "**/huggingface/token", "**/huggingface/stored_tokens",
];

/// Hidden as well at the top of each folder that a jail reads, which may be a tool's home under any name.
pub(crate) const TOOL_CREDENTIALS: &[&str] =
    &["/credentials", "/credentials.*", "/auth.json", "/auth.toml", "/token", "/etc/npmrc"];

/// Files that another program runs or obeys unasked, in gitignore syntax. They can be read but not changed.
#[rustfmt::skip]
pub const DEFAULT_PROTECT: &[&str] = &[
    // All of a repository, be `.git` a folder or a file. Git takes any folder with a `HEAD` file, `objects` and
    // `refs` for a repository and obeys its `config`, so no file may take that name.
    ".git", "*.git", "HEAD", "!HEAD/", ".gitconfig", ".gitmodules", "**/.config/git", ".hg", ".jj",
    // Hook managers.
    ".githooks", ".husky", ".pre-commit-config.yaml", ".pre-commit-config.yml",
    "lefthook.*", "lefthook-local.*", ".lefthook", ".lefthook.*", ".lefthook-local", ".lefthook-local.*",
    // Agents.
    ".mcp.json", ".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".windsurf", ".continue", ".roo",
    ".kiro", ".amazonq", ".opencode", "opencode.json", "opencode.jsonc", ".aider.conf.yml",
    "**/.github/hooks", "**/.github/agents",
    // Editors.
    ".vscode", "*.code-workspace", ".idea", ".zed", ".helix", ".devcontainer", ".devcontainer.json",
    ".exrc", ".vimrc", ".nvimrc", ".nvim.lua", ".dir-locals.el",
    // Shells, and what they load on entering a folder.
    ".envrc", ".direnv", "mise.toml", "mise.local.toml", ".mise.toml", ".mise.local.toml", ".profile",
    ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
    ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", "**/.config/fish",
    // Others that a session reads as it starts.
    ".ripgreprc", ".gdbinit", "**/.config/autostart", "**/.config/systemd",
];
