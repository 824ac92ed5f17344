//! Catching up gives what a rebuild would.

use super::*;
use pawl_abi::Cause;
use pawl_abi::oversight::Lapse;
use std::fs;

/// All that a query can learn, but for the numbers of logs.
fn contents(index: &Index) -> (Vec<(Entry, bool)>, Vec<String>) {
    let sql = "SELECT concat_ws(' ', kind, agent, domain, outcome, count, units) FROM totals
        UNION ALL SELECT question FROM waiting UNION ALL SELECT 'law ' || serial FROM laws
        UNION ALL SELECT 'running ' || engagement FROM running ORDER BY 1";
    let connection = index.read().unwrap();
    let others =
        connection.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    (rows(index).into_iter().map(|row| (row.entry, row.verified)).collect(), others)
}

#[test]
fn catching_up_after_each_step_gives_what_one_reading_does() {
    let steps: [fn(&mut Forge) -> &mut Forge; 13] = [
        |forge| forge.frame(PAY, 1),
        |forge| forge.frame(PAY, 2).roll(),
        |forge| forge.outcome(1),
        |forge| ask(ask(ask(forge, 1, 900), 2, 900), 3, 900),
        |forge| forge.record(ruling(forge, Act::Approve, 1)).roll(),
        |forge| redeem(forge, 1).outcome(3),
        |forge| forge.record(Lapse { id: [2; 16], agent: 0, cause: Cause::TimedOut.code() }),
        |forge| forge.record(ruling(forge, Act::Pause, 9)).sign(),
        |forge| forge.forfeit(claim(PAY, 2)),
        |forge| forge.start(),
        |forge| forge.amend(|law| law.accounts[0].term += 1),
        |forge| forge.start().act(PAY, 1),
        |forge| forge.stop(),
    ];
    let mut forge = overseen();
    let open = |forge: &Forge, name| Index::open(&forge.home, Some(&forge.home.path().join(name))).unwrap();
    let (mut kept, mut rebuilt, mut waiting) = (open(&forge, "kept"), open(&forge, "rebuilt"), Vec::new());
    for (number, step) in steps.into_iter().enumerate() {
        step(&mut forge);
        rebuilt.rebuild(&mut |_| {}).unwrap();
        assert_eq!(update(&mut kept), [""; 0]);
        assert_eq!(contents(&kept), contents(&rebuilt), "step {number}");
        assert_eq!(contents(&caught_up(&forge)), contents(&rebuilt), "step {number}");
        waiting.push(count(&kept, "waiting"));
    }
    assert_eq!(waiting, [0, 0, 0, 3, 2, 2, 1, 1, 1, 0, 0, 0, 0]);
    let (entries, others) = contents(&kept);
    assert_eq!(Vec::from_iter(entries.iter().filter_map(|(entry, _)| entry.spent)), [1, 3, 6, 8, 1]);
    assert!(entries.iter().all(|(_, is_verified)| *is_verified), "{}", warned(&kept));
    for total in ["frame a pay  1 2", "frame a pay done 3 5", "forfeit a pay  1 2", "question a pay  3 0", "law 2"] {
        assert!(others.iter().any(|other| other == total), "{total}: {others:?}");
    }
}

#[test]
fn archived_segments_keep_their_rows_until_a_rebuild_and_come_back() {
    let mut forge = Forge::new(LAW);
    let mut index = caught_up(forge.act(PAY, 1).roll().act(PAY, 2).sign());
    let archived = forge.home.path().join("archived");
    fs::rename(forge.segment(1), &archived).unwrap();
    assert_eq!((update(&mut index).len(), verified(&index), warned(&index)), (0, vec![true; 2], String::new()));

    index.rebuild(&mut |_| {}).unwrap();
    assert_eq!(Vec::from_iter(rows(&index).iter().map(|row| row.entry.spent)), [Some(3)]);
    assert!(warned(&index).contains("before 2 are archived"));

    fs::rename(&archived, forge.segment(1)).unwrap();
    assert_eq!((update(&mut index).len(), verified(&index), warned(&index)), (1, vec![true; 2], String::new()));
}

#[test]
fn to_archive_all_that_was_indexed_is_no_cut() {
    let mut forge = Forge::new(LAW);
    let mut index = caught_up(forge.act(PAY, 1).sign());
    fs::remove_file(forge.roll().act(PAY, 2).sign().segment(1)).unwrap();
    update(&mut index);
    let warning = warned(&index);
    assert!(warning.contains("before 2 are archived") && !warning.contains("cut or replaced"), "{warning}");
}

#[test]
fn a_log_that_was_cut_or_went_another_way_is_indexed_anew() {
    let (mut forge, mut other) = (Forge::new(LAW), Forge::new(LAW));
    let earlier = fs::read(forge.act(PAY, 1).sign().segment(1)).unwrap();
    let mut index = caught_up(forge.act(PAY, 2).sign());
    let another = fs::read(other.act(PAY, 1).sign().act(PAY, 3).act(PAY, 1).stop().segment(1)).unwrap();
    for (bytes, magnitudes) in [(another, &[1, 3, 1][..]), (earlier, &[1])] {
        fs::write(forge.segment(1), bytes).unwrap();
        assert!(update(&mut index)[0].contains("indexed anew"));
        assert_eq!(Vec::from_iter(rows(&index).iter().filter_map(|row| row.entry.magnitude)), magnitudes);
        assert_eq!(count(&index, "totals WHERE count = (SELECT count(*) FROM tool_call_ledger)"), 1);
    }
}

#[test]
fn a_missing_segment_is_a_fault() {
    let mut forge = Forge::new(LAW);
    let mut index = caught_up(forge.act(PAY, 1).roll().act(PAY, 1).roll().act(PAY, 1).stop());
    fs::remove_file(forge.segment(2)).unwrap();
    update(&mut index);
    assert!(warned(&index).contains("is missing"));
    assert_eq!(verified(&index), [false]);
}

#[test]
fn with_nothing_new_nothing_is_written() {
    let mut forge = Forge::new(LAW);
    forge.act(PAY, 1).stop();
    std::thread::sleep(crate::stamp::SETTLING);
    let path = caught_up(&forge).path();
    let before = path.metadata().unwrap().modified().unwrap();
    caught_up(&forge);
    assert_eq!(path.metadata().unwrap().modified().unwrap(), before);
}

#[test]
fn a_kept_index_follows_another_processes_rebuild_and_updates() {
    let mut forge = Forge::new(LAW);
    let mut kept = caught_up(forge.act(PAY, 1));
    Index::open(&forge.home, None).unwrap().rebuild(&mut |_| {}).unwrap();
    caught_up(forge.act(PAY, 1));
    forge.act(PAY, 1).sign();
    assert_eq!((update(&mut kept).len(), verified(&kept)), (0, vec![true; 3]));
}

#[test]
fn a_flipped_bit_that_leaves_the_files_time_alone_is_caught_by_its_row() {
    let mut forge = Forge::new(LAW);
    let index = caught_up(forge.act(PAY, 1).stop());
    let (path, before) = (index.path(), rows(&index));
    drop(index);
    let (mut bytes, time) = (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    let at = bytes.windows(5).position(|text| text == b"a/pay").unwrap();
    bytes[at] ^= 2;
    fs::write(&path, bytes).unwrap();
    fs::File::open(&path).unwrap().set_modified(time).unwrap();
    let found = caught_up(&forge).query(&mut |_| {}, |connection| Row::select(connection, "true", []));
    assert_eq!(found.unwrap(), before);
}

#[test]
fn an_index_of_another_version_is_rebuilt() {
    let forge = Forge::new(LAW);
    let mut index = caught_up(&forge);
    let change = |store: &Store| store.write(|connection| Ok(connection.pragma_update(None, "user_version", 99)?));
    index.with_store(&mut |_| {}, change).unwrap();
    assert!(update(&mut index)[0].contains("version 99"));
}

#[test]
fn a_log_that_was_cut_is_warned_of_until_it_is_whole_or_the_index_is_rebuilt() {
    let mut forge = Forge::new(LAW);
    let short = fs::read(forge.act(PAY, 1).sign().segment(1)).unwrap();
    let long = fs::read(forge.act(PAY, 2).sign().segment(1)).unwrap();
    let other = fs::read(Forge::new(LAW).act(PAY, 3).act(PAY, 1).act(PAY, 1).stop().segment(1)).unwrap();
    let mut index = caught_up(&forge);
    for (bytes, is_lost) in [(&short, true), (&long, false), (&short, true), (&other, true)] {
        fs::write(forge.segment(1), bytes).unwrap();
        update(&mut index);
        assert_eq!(warned(&caught_up(&forge)).contains("cut or replaced"), is_lost);
    }
    index.rebuild(&mut |_| {}).unwrap();
    assert_eq!(warned(&index), "");
}

#[test]
fn a_shorter_copy_of_a_host_is_not_added() {
    let (mut forge, desk) = (Forge::new(LAW), tempfile::tempdir().unwrap());
    let [old, new] = ["old", "new"].map(|name| {
        let (folder, segment) = (desk.path().join(name), forge.act(PAY, 1).sign().segment(1));
        fs::create_dir(&folder).unwrap();
        fs::copy(&segment, folder.join(segment.file_name().unwrap())).unwrap();
        folder
    });
    let mut index = Index::create(&Home::new(desk.path()), None).unwrap();
    let add = |index: &mut Index, folder: &Path| index.add(folder, Some("web"), &mut |_| {});
    add(&mut index, &old).and_then(|_| add(&mut index, &new)).unwrap();
    assert!(add(&mut index, &old).unwrap_err().why.contains("add a newer copy"));
    update(&mut index);
    fs::remove_dir_all(new).unwrap();
    assert!(add(&mut index, &old).unwrap_err().why.contains("add a newer copy"));
}

#[test]
fn rows_that_the_ingested_file_loses_are_kept_until_a_rebuild() {
    let forge = Forge::new(LAW);
    let (mut index, path) = (caught_up(&forge), forge.home.path().join("index/ingested.jsonl"));
    ingest(&mut index, 0..3, "a");
    let whole = fs::read_to_string(&path).unwrap();
    let mut holds = |text: &str, lost: &str| {
        fs::write(&path, text).unwrap();
        update(&mut index);
        assert_eq!((rows(&index).len(), warned(&index).is_empty()), (3, lost.is_empty()));
        assert!(warned(&index).contains(lost));
    };
    holds(whole.lines().next().unwrap(), "has lost 2 row");
    holds(&whole, "");
    fs::remove_file(&path).unwrap();
    assert!(rows(&caught_up(&forge)).len() == 3 && warned(&index).contains("has lost 3 row"));
    index.rebuild(&mut |_| {}).unwrap();
    assert_eq!((rows(&index).len(), warned(&index)), (0, String::new()));
}
