fn keep(mut shield: pawl_shield::Shield<pawl_shield::Active>, claim: &pawl_abi::wire::Claim) {
    let _sealed = shield.seal();
    let _ = shield.engage(claim);
}

fn main() {}
