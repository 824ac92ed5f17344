//! programs that would add capacity, or use a debit twice, do not compile.

#[test]
fn capacity_is_sealed() {
    trybuild::TestCases::new().compile_fail("tests/sealed/*.rs");
}
