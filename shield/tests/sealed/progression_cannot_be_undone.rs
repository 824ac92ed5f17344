fn undo(progression: &mut pawl_shield::Progression) {
    progression.units = 0;
    progression.advance(0);
}

fn main() {}
