;; The smallest plugin. Its one tool returns its arguments.
(component
  (core module $code
    (memory (export "memory") 1)
    (data (i32.const 0) "\08\00\00\00\01\00\00\00" "\10\00\00\00\04\00\00\00" "echo")
    (global $top (mut i32) (i32.const 64))
    (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
      (global.get $top)
      (global.set $top (i32.add (global.get $top) (local.get $size))))
    (func (export "tools") (result i32) (i32.const 0))
    (func (export "call") (param i32 i32) (param $arguments i32) (param $length i32) (result i32)
      (i32.store (i32.const 36) (local.get $arguments))
      (i32.store (i32.const 40) (local.get $length))
      (i32.const 32)))
  (core instance $code (instantiate $code))
  (alias core export $code "memory" (core memory $memory))
  (func (export "tools") (result (list string)) (canon lift (core func $code "tools") (memory $memory)))
  (func (export "call") (param "tool" string) (param "arguments" string) (result (result string (error string)))
    (canon lift (core func $code "call") (memory $memory) (realloc (core func $code "realloc")))))
