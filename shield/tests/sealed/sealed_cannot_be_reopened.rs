use pawl_shield::{Active, Sealed, Shield};

fn reopen(shield: Shield<Sealed>) -> Shield<Active> {
    shield.into()
}

fn main() {}
