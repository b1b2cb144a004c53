use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::discounts::Discounts;
use super::gram::{BEGIN, Gram, symbols};
use super::*;

fn counter_of(text: &str, folder: &Path) -> WordCounter {
    let mut counter = WordCounter::new(1 << 30, folder);
    counter.add_texts(&[text]).unwrap();
    counter
}

fn written(text: &str, max_words: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let writer = LanguageModelWriter { folder: folder.path(), max_words, memory: 1 << 30 };
    writer.write(Domain::Code, counter_of(text, folder.path())).unwrap();
    writer.write(Domain::English, counter_of("the cat", folder.path())).unwrap();
    writer.finish().unwrap();
    folder
}

/// The recursion as textbooks give it, on strings with `^` and `$` for the marks.
struct Textbook(BTreeMap<String, u64>);

impl Textbook {
    fn new(words: &[String]) -> Self {
        let mut occurrences = BTreeMap::<String, u64>::new();
        for marked in words.iter().map(|word| format!("^{word}$")) {
            for end in 2..=marked.len() {
                for start in end.saturating_sub(6)..end {
                    *occurrences.entry(marked[start..end].to_owned()).or_default() += 1;
                }
            }
        }
        let adjusted = |(gram, count): (&String, &u64)| match gram.len() == 6 || gram.starts_with('^') {
            true => (gram.clone(), *count),
            false => (gram.clone(), occurrences.keys().filter(|longer| longer[1..] == *gram).count() as u64),
        };
        Textbook(occurrences.iter().map(adjusted).collect())
    }

    fn probability(&self, context: &str, next: char) -> f64 {
        let of_order = || self.0.iter().filter(|(gram, _)| gram.len() == context.len() + 1);
        let lower = match context {
            "" => 1.0 / (of_order().count() + 1) as f64,
            _ => self.probability(&context[1..], next),
        };
        let counts: Vec<u64> = of_order().filter(|(gram, _)| gram.starts_with(context)).map(|(_, n)| *n).collect();
        if counts.is_empty() {
            return lower;
        }
        let discounts = Discounts::estimate(of_order().map(|(_, count)| *count)).unwrap_or(Discounts::FIXED);
        let count = self.0.get(&format!("{context}{next}")).copied().unwrap_or(0);
        10f64.powf(discounts.apply(counts.into_iter()).log_probability(count, lower).into())
    }

    fn log_probability(&self, word: &str) -> f64 {
        let marked = format!("^{word}$");
        let of = |(at, next): (usize, char)| self.probability(&marked[at.saturating_sub(5)..at], next).log10();
        marked.char_indices().skip(1).map(of).sum()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn each_contexts_probabilities_sum_to_one(
        words in prop::collection::vec("[abé語𝛑]{1,9}", 1..200),
        max_words in prop_oneof![1..50usize, Just(1000)],
        unseen in "[abz]{0,9}",
    ) {
        let folder = written(&words.join(" "), max_words);
        let [word_table, _, character_table, _] = &LanguageModels::load(folder.path()).unwrap().tables;

        let distinct: BTreeSet<&str> = words.iter().map(String::as_str).collect();
        let known = distinct.iter().filter(|word| word_table.get(word.as_bytes()).is_some());
        let total: f32 = known.chain([&"z"]).map(|word| 10f32.powf(words::log_probability(word_table, word))).sum();
        prop_assert!((total - 1.0).abs() < 1e-4, "the words sum to {total}");

        let is_known = |symbol: &u32| character_table.get(&Gram::of(*symbol).bytes()).is_some();
        let alphabet: Vec<_> = symbols("abé語𝛑").filter(is_known).chain(symbols("z").take(1)).collect();
        for word in distinct.into_iter().chain([unseen.as_str()]) {
            let mut history = Gram::of(BEGIN);
            for symbol in symbols(word) {
                let of = |next: &u32| 10f64.powf(characters::step(character_table, history, *next).0);
                let total: f64 = alphabet.iter().map(of).sum();
                prop_assert!((total - 1.0).abs() < 1e-5, "a context in {word} sums to {total}");
                history = history.then(symbol);
            }
        }
    }

    #[test]
    fn characters_score_as_the_textbook_recursion_does(
        words in prop::collection::vec("[abc]{1,8}", 1..80),
        others in prop::collection::vec("[abcd]{0,9}", 8),
    ) {
        let (folder, textbook) = (written(&words.join(" "), 1000), Textbook::new(&words));
        let models = LanguageModels::load(folder.path()).unwrap();
        for word in words.iter().take(8).chain(&others) {
            let (ours, expected) = (models.log_probabilities(word)[2], textbook.log_probability(word));
            prop_assert!((f64::from(ours) - expected).abs() < 1e-4, "{word}: {ours} and {expected}");
        }
    }
}

#[test]
fn discounts_follow_chen_and_goodmans_estimate() {
    // Y = 4 / (4 + 2 * 2), so the discounts are 1 - 2Y * 2/4, 2 - 3Y * 1/2 and 3 - 4Y * 1/1.
    let counts = || [1, 1, 1, 1, 2, 2, 3, 4, 5].into_iter();
    let discounted = Discounts::estimate(counts()).unwrap().apply(counts());
    assert_eq!(discounted.backoff, (4.0 * 0.5 + 2.0 * 1.25 + 3.0 * 1.0) / 20.0);
    assert_eq!(Discounts::estimate([2, 3, 4, 5].into_iter()), None);
    assert_eq!(Discounts::estimate(std::iter::empty()), None);
}

#[test]
fn a_pruned_character_model_still_sees_rare_words() {
    let text: String = (0..3000).map(|at| format!("common{} rare{at} ", at % 100)).collect();
    let folder = tempfile::tempdir().unwrap();
    let Selection { counted, sample } = Selection::draw(counter_of(&text, folder.path()), 100, 1 << 20).unwrap();
    assert!(counted.commonest.iter().all(|(word, count)| word.starts_with("common") && *count == 30));
    // Rare words are half of the text.
    let rare: u64 = sample.iter().filter(|(word, _)| word.starts_with("rare")).map(|(_, count)| count).sum();
    assert!(sample.len() == 100 && (35..=65).contains(&rare), "{rare}");
}

#[test]
fn any_word_has_finite_scores_and_marks_stay_words() {
    let folder = written("<s> <s> </s> x", 100);
    let models = LanguageModels::load(folder.path()).unwrap();
    for word in ["", " ", "\0", "\u{10ffff}", "<unk>", "<s>", &"x".repeat(100_000)] {
        assert!(models.log_probabilities(word).iter().all(|score| score.is_finite() && *score < 0.0));
    }
    let [twice, once, never] = ["<s>", "</s>", "<unk>"].map(|word| models.log_probabilities(word)[0]);
    assert!(twice > once && once > never && never == models.log_probabilities("y")[0]);
}

#[test]
fn a_copy_scores_alike_and_each_damaged_file_is_refused_by_name() {
    let (folder, copy) = (written("int x", 100), tempfile::tempdir().unwrap());
    for name in FILES.names.into_iter().chain([FILES.index]) {
        LanguageModels::copy(folder.path(), copy.path()).unwrap();
        let scores = [&folder, &copy].map(|at| LanguageModels::load(at.path()).unwrap().log_probabilities("in"));
        assert!(scores[0] == scores[1] && copy.path().read_dir().unwrap().count() == 5);

        let mut bytes = fs_err::read(copy.path().join(name)).unwrap();
        bytes[0] ^= 1;
        fs_err::write(copy.path().join(name), bytes).unwrap();
        assert!(LanguageModels::load(copy.path()).err().unwrap().to_string().contains(name));
        assert!(LanguageModels::copy(copy.path(), folder.path()).unwrap_err().to_string().contains(name));
    }
}
