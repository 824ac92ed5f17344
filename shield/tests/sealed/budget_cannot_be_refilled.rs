fn refill(budget: &mut pawl_shield::Budget, more: pawl_shield::Capacity) {
    budget.capacity = more;
}

fn main() {}
