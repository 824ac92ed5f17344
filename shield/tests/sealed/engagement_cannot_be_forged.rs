fn forge(claim: pawl_abi::wire::Claim) -> pawl_shield::Engagement {
    pawl_shield::Engagement { claim, units_left: 0 }
}

fn main() {}
