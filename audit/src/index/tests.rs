use super::*;
use crate::testing::*;

fn caught_up(forge: &Forge) -> Index {
    let mut index = Index::open(&forge.home, None).unwrap();
    index.catch_up(&mut |progress| assert!(!matches!(progress, Progress::Note(_)), "{progress:?}")).unwrap();
    index
}

fn rows(index: &Index) -> Vec<Row> {
    Row::select(&index.read().unwrap(), "true ORDER BY entry.id", []).unwrap()
}

fn verified(index: &Index) -> Vec<bool> {
    rows(index).iter().map(|row| row.verified).collect()
}

#[test]
fn a_row_is_verified_once_a_signature_covers_it() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 1).sign().frame(PAY, 2);
    assert_eq!(verified(&caught_up(&forge)), [true, false]);
    forge.outcome(2).sign();
    assert_eq!(verified(&caught_up(&forge)), [true, true]);
}
