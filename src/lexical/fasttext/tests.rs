use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rand::Rng;

use super::subwords::SubwordRows;
use super::*;
use crate::job::seed;

const TOPICS: [[&str; 4]; 2] = [["select", "where", "group", "having"], ["malloc", "sizeof", "struct", "typedef"]];

fn settings() -> VectorSettings {
    VectorSettings { dimension: 20, buckets: 500, subsampling: 1.0, checkpoint_seconds: 0, ..VectorSettings::default() }
}

/// Trains on texts of one topic each. The input fails once it has been read `passes` times.
fn train(folder: &Path, settings: &VectorSettings, threads: usize, passes: usize) -> Result<f64> {
    let mut random = seed::generator(1, "texts", 0);
    let text = |at: usize| [(); 8].map(|()| TOPICS[at % 2][random.random_range(0..4)]).join(" ");
    let (texts, begun): (Vec<String>, _) = ((0..600).map(text).collect(), AtomicUsize::new(0));
    let trainer = VectorTrainer {
        settings,
        texts: &|visit| {
            anyhow::ensure!(begun.fetch_add(1, Relaxed) < passes, "the input broke off");
            // The batches differ from run to run, as they do with the number of shards.
            texts.chunks(passes).try_for_each(|batch| visit(&Vec::from_iter(batch.iter().map(String::as_str))))
        },
        folder,
        seed: 1,
        memory: 1 << 30,
    };
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| trainer.train())?.loss)
}

fn cosine(vectors: &SubwordVectors, left: &str, right: &str) -> f32 {
    let dot = |left, right| vectors.vector(left).iter().zip(vectors.vector(right)).map(|(a, b)| a * b).sum::<f32>();
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

#[test]
fn words_of_one_topic_grow_alike_and_unseen_words_follow_their_spelling() {
    let folder = tempfile::tempdir().unwrap();
    train(folder.path(), &settings(), 3, 99).unwrap();
    let vectors = SubwordVectors::load(folder.path()).unwrap();
    for word in ["select", "selected"] {
        assert!(cosine(&vectors, word, "having") > 0.8 && cosine(&vectors, word, "struct") < 0.5, "{word}");
    }
    assert_eq!(vectors.vector(""), [0.0; 20]);
    assert!(vectors.vector(&"é".repeat(100_000)).iter().all(|value| value.is_finite()));
}

#[test]
fn on_one_thread_a_resumed_run_equals_an_unbroken_one() {
    let [whole, broken] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let loss = train(whole.path(), &settings(), 1, 99).unwrap();
    // One pass counts the words. The first run does two epochs, and the second has passes for only the other three.
    assert_eq!(train(broken.path(), &settings(), 1, 3).unwrap_err().to_string(), "the input broke off");
    assert!(SubwordVectors::load(broken.path()).is_err());
    assert_eq!(train(broken.path(), &settings(), 1, 4).unwrap(), loss);
    let [whole, broken] = [whole, broken].map(|folder| fs_err::read(folder.path().join(MODEL_FILE)).unwrap());
    assert!(whole == broken);
}

#[test]
fn divergence_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = train(folder.path(), &VectorSettings { learning_rate: 1e6, ..settings() }, 1, 99).unwrap_err();
    assert!(error.to_string().contains("lower fasttext.learning_rate"));
}

#[test]
fn a_file_cut_anywhere_is_refused_by_name() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    train(folder.path(), &VectorSettings { dimension: 2, buckets: 3, epochs: 1, ..settings() }, 1, 99).unwrap();
    SubwordVectors::copy(folder.path(), copy.path()).unwrap();
    assert_eq!(SubwordVectors::load(copy.path()).unwrap().dimension(), 2);
    let path = copy.path().join(MODEL_FILE);
    let bytes = fs_err::read(&path).unwrap();
    assert!((0..bytes.len()).all(|end| Layout::read(&path, &bytes[..end], |_, _| ()).is_err()));
    fs_err::write(&path, &bytes[1..]).unwrap();
    assert!(SubwordVectors::load(copy.path()).err().unwrap().to_string().contains(MODEL_FILE));
}

#[test]
fn ngrams_are_of_characters_and_no_mark_stands_alone() {
    let rows = |word, min_ngram, max_ngram| {
        let mut rows = 0;
        SubwordRows { words: 0, buckets: 9, min_ngram, max_ngram }.for_each_row(word, None, |_| rows += 1);
        rows
    };
    assert_eq!([rows("where", 3, 3), rows("é語", 3, 6), rows("ab", 1, 1), rows("</s>", 3, 6)], [5, 3, 2, 0]);
}
