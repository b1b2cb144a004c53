//! The real dumps.

use super::Desk;
use crate::support::real_data;
use crate::tables::{counts, rows};

/// As Python's expat counts them: rows, live questions and answers, and the code points of their titles and bodies.
const DUMPS: [(&str, u64, usize, usize); 14] = [
    ("ai-2017", 1735, 1608, 1_805_919),
    ("askubuntu-head", 98, 98, 41_252),
    ("beer.stackexchange.com.7z", 3471, 3306, 2_890_624),
    ("cardano-2021", 2630, 2538, 2_067_835),
    ("chess.meta.stackexchange.com.7z", 1113, 967, 882_227),
    ("dba.meta-2024", 2346, 2288, 2_438_315),
    ("french.meta-2022", 791, 771, 1_071_395),
    ("genai-2023", 474, 424, 538_601),
    ("quantumcomputing-2018", 1986, 1672, 2_939_999),
    ("raspberrypi.meta-2019", 1073, 1061, 1_235_998),
    ("stackoverflow-head-a", 1998, 1998, 1_227_443),
    ("stackoverflow-head-c", 998, 998, 714_118),
    ("stackoverflow-sample-2008-2010", 1120, 1120, 848_671),
    ("stackoverflow.com-Posts.7z", 15_217, 15_217, 31_788_843),
];

#[test]
#[ignore = "needs real data: make test-real"]
fn every_dump_reads_whole() {
    for (name, all_rows, posts, code_points) in DUMPS {
        let desk = Desk::extracted(real_data("dumps").join(name), &["--keep-text"]);
        let (documents, counts) = (rows(&desk.out(), "documents"), counts(&desk.out()));
        let texts = documents.iter().flat_map(|row| [row["title"].as_str(), row["body"].as_str()]).flatten();
        assert_eq!((documents.len(), texts.flat_map(str::chars).count()), (posts, code_points), "{name}");
        let others = counts["dropped_other_post_type"].as_u64().unwrap_or(0);
        assert_eq!(posts as u64 + others, all_rows, "{name}: {counts}");
        assert!(counts["dropped_bad_row"].is_null(), "{name}: {counts}");
    }
    let together = counts(&Desk::extracted(real_data("dumps"), &[]).out());
    assert_eq!(together["documents"], DUMPS.iter().map(|dump| dump.2).sum::<usize>());
}
