# Reads `strace --follow-forks --decode-fds=path` of a pipeline that serves one action at a time.
# A sync counts once it has returned. Everything else counts as soon as it is called.

function require_synced(journal, event) {
    if (state[journal] != "synced") {
        print event " came before the " journal " was synced: " $0
        is_wrong = 1
    }
}

{
    thread = $1
    # The first argument, as in 5</a/path> or 7<socket:[1234]>.
    descriptor = $2
    sub(/^[^(]*\(/, "", descriptor)
    sub(/>.*/, ">", descriptor)
    journal = descriptor ~ /\/ledger\// ? "ledger" : descriptor ~ /\/frames\// ? "frame log" : ""
    is_write = $2 ~ /^(write|writev|pwrite64|pwritev2?|sendto|sendmsg)\(/
}

$2 ~ /^connect\(/ && /\/egress\.sock"/ { egress = descriptor }

/"POST \/action / { state["ledger"] = state["frame log"] = ""; has_frame = has_effect = 0 }

# The frame's record is the first that follows the frame. Its outcome, which comes later, needs no sync.
is_write && journal == "ledger" { state[journal] = "written" }
is_write && journal == "frame log" && has_frame && state[journal] == "" { state[journal] = "written" }

$2 ~ /^fdatasync\(/ { syncing[thread] = state[journal] == "written" ? journal : "" }
/fdatasync/ && / = 0( |$)/ && syncing[thread] != "" { state[syncing[thread]] = "synced"; syncing[thread] = "" }

is_write && descriptor == egress { require_synced("ledger", "a frame"); frames++; has_frame = 1 }

frames && /\/workspace[\/>]/ { require_synced("frame log", "a file effect"); effects += !has_effect; has_effect = 1 }

is_write && /AUTHORIZED/ { require_synced("frame log", "a reply"); replies++ }

END {
    if (is_wrong) exit 1
    print frames + 0 " frames, " effects + 0 " file effects and " replies + 0 " replies came in order"
}
