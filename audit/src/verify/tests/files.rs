//! Logs whose files were changed, cut, removed or swapped.

use super::*;
use pawl_abi::disk::LoggedFrame;
use pawl_abi::item::encode;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

fn three_segments(magnitude: u64) -> Forge {
    let mut forge = Forge::new(LAW);
    forge.frame(PAY, magnitude).roll().outcome(1).act(WEB, 1).roll().act(PAY, 1).stop();
    forge
}

#[test]
fn every_changed_byte_of_a_stopped_log_fails() {
    let mut forge = Forge::new("[agent.a]\ncapacity = 2\ndomains = ['x']\n[domain.x]\nkind = 'frame'\nid = '0x1'");
    passes(forge.act(1, 1).roll().act(1, 1).stop());
    for path in [forge.segment(1), forge.segment(2)] {
        let file = File::options().write(true).open(&path).unwrap();
        for (byte, offset) in fs::read(&path).unwrap().into_iter().zip(0..) {
            for changed in [byte ^ 1, 0].into_iter().filter(|&changed| changed != byte) {
                file.write_all_at(&[changed], offset).unwrap();
                let place = fails(&forge, "").place.unwrap();
                assert!(path == Path::new(&place.file) && place.offset <= offset.max(48), "{offset}: {place}");
            }
            file.write_all_at(&[byte], offset).unwrap();
        }
    }
}

#[test]
fn a_bad_record_is_named_by_its_own_offset() {
    let mut forge = Forge::new(LAW);
    let bad = encode(&LoggedFrame { engagement: 2, ..forge.next_frame(PAY, 6) });
    let place = fails(forge.batch(&[encode(&Forge::new(LAW).next_frame(PAY, 1)), bad.clone()].concat()), "from 1 to 5")
        .place
        .unwrap();
    assert!(fs::read(place.file).unwrap()[place.offset as usize..].starts_with(&bad));
}

#[test]
fn segments_are_numbered_and_chained() {
    let forge = three_segments(1);
    fs::copy(three_segments(2).segment(2), forge.segment(2)).unwrap();
    assert_eq!(fails(&forge, "does not follow the one before").place.unwrap().file, forge.segment(2).to_str().unwrap());
    fs::remove_file(forge.segment(2)).unwrap();
    fails(&forge, "0000000002.log\", is missing");
    fs::rename(forge.segment(3), forge.segment(1)).unwrap();
    fails(&forge, "does not follow the one before");
    fs::remove_file(forge.segment(1)).unwrap();
    fails(&forge, "there is no frame log");
}

#[test]
fn an_ended_segment_has_no_tail() {
    let forge = three_segments(1);
    let whole = fs::read(forge.segment(1)).unwrap();
    for tail in [[0], [1]] {
        fs::write(forge.segment(1), [&whole[..], &tail].concat()).unwrap();
        fails(&forge, "the segment has ended");
    }
}

#[test]
fn an_unfinished_batch_passes_only_while_its_writer_lives() {
    let mut forge = Forge::new(LAW);
    let file = File::options().write(true).open(forge.segment(1)).unwrap();
    file.write_all_at(b"PWLB", file.metadata().unwrap().len()).unwrap();
    assert!(passes(&forge).running);
    fails(forge.crash(), "will set it aside");
}

#[test]
fn an_archived_log_verifies_from_its_first_snapshot() {
    let forge = three_segments(1);
    fs::remove_file(forge.segment(1)).unwrap();
    let findings = passes(&forge).findings;
    assert_eq!((findings.first_segment, findings.frames), (2, 2));

    let mut overspent = Forge::new(LAW);
    overspent.act(WEB, 10).roll().frame(WEB, 1).stop();
    let mut ended_twice = Forge::new(LAW);
    ended_twice.frame(WEB, 1).roll().outcome(1).outcome(1).stop();
    for (forge, words) in [(overspent, "0 of its capacity"), (ended_twice, "awaits none")] {
        fs::remove_file(forge.segment(1)).unwrap();
        fails(&forge, words);
    }
}
