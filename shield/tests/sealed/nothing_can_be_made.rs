use pawl_shield::{Budget, Capacity, Progression, Shield};

fn make() {
    Shield::open(Budget::new(Capacity::new(9, 9), Progression::new(0, 0)));
}

fn main() {}
