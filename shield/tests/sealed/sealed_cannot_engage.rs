fn engage(shield: &mut pawl_shield::Shield<pawl_shield::Sealed>, claim: &pawl_abi::wire::Claim) {
    shield.engage(claim);
}

fn main() {}
