use super::*;
use crate::nn::{CharacterShape, Runtime};

fn with_task(text: &str, test: impl FnOnce(LanguageModelling)) {
    let (_folder, corpus) = WordCorpus::of_lines(text);
    let outputs = OutputVocabulary::new(&corpus).unwrap();
    let characters = CharacterShape { embedding: 4, filters: vec![3, 4, 2, 2, 5], highways: 2 };
    let model = LanguageModel::declare(
        &ElmoShape { characters, layers: 2, cells: 9, projection: 6 },
        0.1,
        outputs.count(),
        Runtime::default(),
    );
    model.params.initialize(1);
    test(LanguageModelling {
        model: &model,
        corpus: &corpus,
        outputs: &outputs,
        held_out: corpus.sentences(),
        batch_size: corpus.sentences(),
        max_length: 5,
        softmax_samples: 4,
        share: Shard::WHOLE,
        evaluation_steps: 1,
        seed: 1,
    });
}

const TEXT: &str = "a list of a list of naïve lists\nof\na b";

#[test]
fn every_word_and_edge_is_predicted_both_ways_and_every_parameter_gets_a_gradient() {
    with_task(TEXT, |task| {
        let (loss, params) = (task.loss(&task.samples(0)), &task.model.params);
        assert_eq!(loss.count, 2 * (11 + 3));
        params.allocate_gradients();
        loss.losses.learn(&loss.batch).unwrap();
        for slot in params.slots() {
            let learns = params.with_gradients(|all| all[slot.range.clone()].iter().any(|slope| *slope != 0.0));
            assert!(learns, "{}", slot.name);
        }
    });
}

#[test]
fn no_direction_sees_the_word_that_it_predicts() {
    with_task(TEXT, |task| {
        let chances = |word: &'static [u8]| {
            let passage = Passage { words: vec![b"a", word, b"of"], step: 0, dropout_seed: 0 };
            let all = task.outputs.exact((0..task.outputs.count() as u32).collect());
            let loss = task.loss_among(all, &[passage], Batch::for_inference(Runtime::default()));
            let losses = loss.losses.evaluate(&loss.batch).unwrap().data;
            [losses[0], losses[3]].map(|loss| (-loss).exp())
        };
        let of_each_class = [&b"a"[..], b"list", b"of", b"unknown", SENTENCE_END].map(chances);
        for direction in [0, 1] {
            let total: f32 = of_each_class.iter().map(|both| both[direction]).sum();
            assert!((total - 1.0).abs() < 5e-3, "{total}");
        }
    });
}

#[test]
fn the_samples_estimate_the_sum_over_all_classes() {
    with_task(TEXT, |task| {
        let samples = task.outputs.sampled(20_000, &mut seed::generator(1, "test", 0));
        assert!((samples.offsets.iter().map(|offset| offset.exp()).sum::<f32>() - 1.0).abs() < 0.01);
    });
}

#[test]
fn ranks_share_out_a_steps_losses() {
    with_task(TEXT, |mut task| {
        task.model.params.allocate_gradients();
        let mut sum = |index, count| {
            task.share = Shard { index, count };
            let loss = task.loss(&task.samples(3));
            loss.losses.learn(&loss.batch).unwrap()
        };
        assert!((sum(0, 2) + sum(1, 2) - sum(0, 1)).abs() < 1e-3);
    });
}
