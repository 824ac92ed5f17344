fn raise(capacity: &mut pawl_shield::Capacity, other: &pawl_shield::Capacity) {
    capacity.units += 1;
    capacity.lower_to(other);
}

fn main() {}
