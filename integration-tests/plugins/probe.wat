;; A plugin that misbehaves on request, and makes each host call. A tool goes by its first letter, and its arguments are
;; {"p":"TEXT"}. What is not JSON comes back as the text of an error.
(component
  (import "pawl:plugin/host@1.0.0" (instance $host
    (type $own-entry (record (field "name" string) (field "is-folder" bool)))
    (export "entry" (type $entry (eq $own-entry)))
    (type $headers (list (tuple string string)))
    (type $own-request (record
      (field "method" string) (field "host" string) (field "path" string) (field "headers" $headers) (field "body" (list u8))))
    (export "request" (type $request (eq $own-request)))
    (type $own-response (record (field "status" u16) (field "headers" $headers) (field "body" (list u8))))
    (export "response" (type $response (eq $own-response)))
    (export "read-file" (func (param "path" string) (result (result (list u8) (error string)))))
    (export "list-folder" (func (param "path" string) (result (result (list $entry) (error string)))))
    (export "write-file" (func (param "path" string) (param "content" (list u8)) (result (result (error string)))))
    (export "fetch" (func (param "request" $request) (result (result $response (error string)))))))

  (import "wasi:cli/environment@0.2.6" (instance $environment
    (export "get-environment" (func (result (list (tuple string string)))))))
  (import "wasi:filesystem/preopens@0.2.6" (instance $preopens
    (export "descriptor" (type $descriptor (sub resource)))
    (export "get-directories" (func (result (list (tuple (own $descriptor) string)))))))
  (import "wasi:io/poll@0.2.6" (instance $poll
    (export "pollable" (type $pollable (sub resource)))
    (export "[method]pollable.block" (func (param "self" (borrow $pollable))))))
  (alias export $poll "pollable" (type $pollable))
  (import "wasi:clocks/monotonic-clock@0.2.6" (instance $clock
    (export "pollable" (type $own (eq $pollable)))
    (export "subscribe-duration" (func (param "when" u64) (result (own $own))))))
  (import "wasi:io/streams@0.2.6" (instance $streams
    (export "error" (type $error (sub resource)))
    (export "output-stream" (type $stream (sub resource)))
    (type $own-failure (variant (case "last-operation-failed" (own $error)) (case "closed")))
    (export "stream-error" (type $failure (eq $own-failure)))
    (export "[method]output-stream.write"
      (func (param "self" (borrow $stream)) (param "contents" (list u8)) (result (result (error $failure)))))))
  (alias export $streams "output-stream" (type $stream))
  (import "wasi:cli/stderr@0.2.6" (instance $stderr
    (export "output-stream" (type $own (eq $stream)))
    (export "get-stderr" (func (result (own $own))))))

  (core module $heap
    (memory (export "memory") 1)
    (global $top (mut i32) (i32.const 1024))
    (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
      (global.get $top)
      (global.set $top (i32.and (i32.add (global.get $top) (i32.add (local.get $size) (i32.const 7))) (i32.const -8)))
      (drop (memory.grow (i32.sub (i32.add (i32.shr_u (global.get $top) (i32.const 16)) (i32.const 1)) (memory.size))))))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))

  (core func $read (canon lower (func $host "read-file") (memory $memory) (realloc $realloc)))
  (core func $list (canon lower (func $host "list-folder") (memory $memory) (realloc $realloc)))
  (core func $write (canon lower (func $host "write-file") (memory $memory) (realloc $realloc)))
  (core func $fetch (canon lower (func $host "fetch") (memory $memory) (realloc $realloc)))
  (core func $variables (canon lower (func $environment "get-environment") (memory $memory) (realloc $realloc)))
  (core func $folders (canon lower (func $preopens "get-directories") (memory $memory) (realloc $realloc)))
  (core func $alarm (canon lower (func $clock "subscribe-duration")))
  (core func $block (canon lower (func $poll "[method]pollable.block")))
  (core func $stderr (canon lower (func $stderr "get-stderr")))
  (core func $print (canon lower (func $streams "[method]output-stream.write") (memory $memory)))

  (core module $code
    (import "heap" "memory" (memory $memory 1))
    (import "host" "read" (func $read (param i32 i32 i32)))
    (import "host" "list" (func $list (param i32 i32 i32)))
    (import "host" "write" (func $write (param i32 i32 i32 i32 i32)))
    (import "host" "fetch" (func $fetch (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)))
    (import "host" "variables" (func $variables (param i32)))
    (import "host" "folders" (func $folders (param i32)))
    (import "host" "alarm" (func $alarm (param i64) (result i32)))
    (import "host" "block" (func $block (param i32)))
    (import "host" "stderr" (func $stderr (result i32)))
    (import "host" "print" (func $print (param i32 i32 i32 i32)))
    (memory $second 0)
    (table $table 0 funcref)
    ;; A result is built at 0, and a host call answers at 32.
    (data (i32.const 64) "{}GET{\"n\":0}")
    (data (i32.const 128)
      "ambient count decline every flood get hoard invalid list memory nap overflow print read spin trap unbounded write ")

    (func $result (param $is-error i32) (param $text i32) (param $length i32) (result i32)
      (i32.store (i32.const 0) (local.get $is-error))
      (i32.store (i32.const 4) (local.get $text))
      (i32.store (i32.const 8) (local.get $length))
      (i32.const 0))
    ;; {"n":DIGIT}, to which each use within one instance adds.
    (func $number (param $more i32) (result i32)
      (i32.store8 (i32.const 74) (i32.add (i32.load8_u (i32.const 74)) (local.get $more)))
      (call $result (i32.const 0) (i32.const 69) (i32.const 7)))
    (func $find (param $at i32) (param $byte i32) (result i32)
      (loop $next (if (i32.ne (i32.load8_u (local.get $at)) (local.get $byte))
        (then (local.set $at (i32.add (local.get $at) (i32.const 1))) (br $next))))
      (local.get $at))
    (func $overflow (result i32) (i32.add (call $overflow) (i32.const 1)))

    (func (export "tools") (result i32) (local $name i32) (local $end i32) (local $slot i32)
      (local.set $name (i32.const 128))
      (loop $next
        (local.set $end (call $find (local.get $name) (i32.const 32)))
        (i32.store offset=512 (local.get $slot) (local.get $name))
        (i32.store offset=516 (local.get $slot) (i32.sub (local.get $end) (local.get $name)))
        (local.set $slot (i32.add (local.get $slot) (i32.const 8)))
        (br_if $next (i32.load8_u (local.tee $name (i32.add (local.get $end) (i32.const 1))))))
      (call $result (i32.const 512) (i32.shr_u (local.get $slot) (i32.const 3)) (i32.const 0)))

    (func (export "call") (param $tool i32) (param i32) (param $arguments i32) (param $length i32) (result i32)
      (local $p i32) (local $n i32) (local $at i32)
      (local.set $p (i32.add (local.get $arguments) (i32.const 6)))
      (local.set $n (i32.sub (local.get $length) (i32.const 8)))
      (block $write (block $unbounded (block $trap (block $spin (block $read (block $print (block $overflow (block $nap
      (block $memory (block $list (block $invalid (block $hoard (block $get (block $flood (block $every (block $decline
      (block $count (block $ambient
        (br_table $ambient $trap $count $decline $every $flood $get $hoard $invalid $trap $trap $list $memory $nap $overflow
          $print $trap $read $spin $trap $unbounded $trap $write (i32.sub (i32.load8_u (local.get $tool)) (i32.const 97))))
      ;; ambient: how many variables and folders WASI gives.
        (call $variables (i32.const 32))
        (call $folders (i32.const 40))
        (return (call $number (i32.add (i32.load (i32.const 36)) (i32.load (i32.const 44))))))
      ;; count
        (return (call $number (i32.const 1))))
      ;; decline
        (return (call $result (i32.const 1) (local.get $p) (local.get $n))))
      ;; every: reads the file until that fails.
        (loop $again
          (call $read (local.get $p) (local.get $n) (i32.const 32))
          (br_if $again (i32.eqz (i32.load8_u (i32.const 32)))))
        (return (i32.const 32)))
      ;; flood: {} and 1 MiB of spaces.
        (drop (memory.grow (i32.const 17)))
        (memory.fill (i32.const 66) (i32.const 32) (i32.const 1048576))
        (return (call $result (i32.const 0) (i32.const 64) (i32.const 1048577))))
      ;; get: TEXT is a host and a path.
        (local.set $at (call $find (local.get $p) (i32.const 47)))
        (call $fetch (i32.const 66) (i32.const 3) (local.get $p) (i32.sub (local.get $at) (local.get $p))
          (local.get $at) (i32.sub (i32.add (local.get $p) (local.get $n)) (local.get $at))
          (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 32))
        (if (i32.load8_u (i32.const 32)) (then (return (i32.const 32))))
        (return (call $result (i32.const 1) (i32.load (i32.const 48)) (i32.load (i32.const 52)))))
      ;; hoard: takes 1 MiB at a time, and traps when it gets no more.
        (loop $more (br_if $more (i32.ne (memory.grow (i32.const 16)) (i32.const -1))))
        (if (i32.le_u (memory.size) (i32.const 1024)) (then unreachable))
        (return (call $number (i32.const 1))))
      ;; invalid
        (return (call $result (i32.const 0) (local.get $p) (local.get $n))))
      ;; list: how many entries.
        (call $list (local.get $p) (local.get $n) (i32.const 32))
        (if (i32.load8_u (i32.const 32)) (then (return (i32.const 32))))
        (return (call $number (i32.load (i32.const 40)))))
      ;; memory: how many it gets of 40 MiB in each of two memories, and a million elements of a table.
        (drop (call $number (i32.ne (memory.grow $memory (i32.const 640)) (i32.const -1))))
        (drop (call $number (i32.ne (memory.grow $second (i32.const 640)) (i32.const -1))))
        (return (call $number (i32.ne (table.grow $table (ref.null func) (i32.const 1000000)) (i32.const -1)))))
      ;; nap: sleeps for an hour.
        (call $block (call $alarm (i64.const 3600000000000)))
        (return (call $number (i32.const 0))))
      ;; overflow
        (return (call $overflow)))
      ;; print: TEXT on standard error, and then a trap.
        (call $print (call $stderr) (local.get $p) (local.get $n) (i32.const 32))
        unreachable)
      ;; read: the file is the result.
        (call $read (local.get $p) (local.get $n) (i32.const 32))
        (return (i32.const 32)))
      ;; spin: first writes the file TEXT if it can, to show that it has begun.
        (call $write (local.get $p) (local.get $n) (i32.const 64) (i32.const 2) (i32.const 32))
        (loop $forever (br $forever)))
      ;; trap
        unreachable)
      ;; unbounded: prints for ever.
        (local.set $at (call $stderr))
        (loop $forever (call $print (local.get $at) (i32.const 2048) (i32.const 32768) (i32.const 32)) (br $forever)))
      ;; write
      (call $write (local.get $p) (local.get $n) (local.get $arguments) (local.get $length) (i32.const 32))
      (if (i32.load8_u (i32.const 32)) (then (return (i32.const 32))))
      (call $result (i32.const 0) (i32.const 64) (i32.const 2))))

  (core instance $code (instantiate $code
    (with "heap" (instance $heap))
    (with "host" (instance
      (export "read" (func $read)) (export "list" (func $list)) (export "write" (func $write)) (export "fetch" (func $fetch))
      (export "variables" (func $variables)) (export "folders" (func $folders)) (export "alarm" (func $alarm))
      (export "block" (func $block)) (export "stderr" (func $stderr)) (export "print" (func $print))))))
  (func (export "tools") (result (list string)) (canon lift (core func $code "tools") (memory $memory)))
  (func (export "call") (param "tool" string) (param "arguments" string) (result (result string (error string)))
    (canon lift (core func $code "call") (memory $memory) (realloc $realloc))))
