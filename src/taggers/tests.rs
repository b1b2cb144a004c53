use std::collections::BTreeMap;

use serde_json::json;

use super::labelled::one_hot;
use super::*;
use crate::job::files;
use crate::lexical::Subwords;
use crate::text::Word;
use crate::train::Task;

const PLAIN: SamplerConfig =
    SamplerConfig { epochs: 1, batch_pieces: 999, markup_dropout: 0.0, piece_dropout: 0.0, seed: 1 };

/// SoftNER's classifier on three layers, with windows that cut its sentences.
fn classifier(freeze_layers: usize, layer_decay: f32) -> TokenClassifier {
    let folder = tempfile::tempdir().unwrap();
    Subwords::word_piece(["`", "a", "b", "c"].map(String::from)).unwrap().save(folder.path()).unwrap();
    let config = json!({
        "model_type": "modernbert", "vocab_size": 9, "hidden_size": 16, "intermediate_size": 24,
        "num_hidden_layers": 3, "num_attention_heads": 2, "max_position_embeddings": 40, "initializer_range": 0.2,
    });
    files::write_json(&folder.path().join("config.json"), &config).unwrap();
    let start = ClassifierStart {
        runtime: crate::nn::Runtime::default(),
        encoder: folder.path(),
        hub_name: None,
        adapter_rank: None,
        random_weights: true,
        layers: None,
        dropout: None,
        head_rate_factor: 10.0,
        layer_decay,
        freeze_layers,
        freeze_word_embeddings: false,
        lstm: None,
        seed: 1,
    };
    let config = TaggerConfig { window: 12, markup: true, crf: true, ..Default::default() };
    let fusion = SoftnerParts { recognizer: true, segmenter: true, attention: Some(5) }.fusion().unwrap();
    TokenClassifier::start(&start, ["O", "B-x", "I-x"].map(String::from).into(), config, &fusion).unwrap()
}

fn post() -> LabelledPost<'static> {
    let word = |at: usize| Word { text: ["a", "b", "c"][at % 3], in_code: at % 7 == 1 };
    let tags = |length| (0..length).map(|at| ["O", "B-x", "I-x", "I-x", "I-x"][at % 5].to_owned()).collect();
    let features: Vec<f32> = (0..2 * 35).flat_map(|at| one_hot(at % 3 == 0)).collect();
    LabelledPost {
        sentences: [3, 2, 30].map(|length| (0..length).map(word).collect()).into(),
        tags: [3, 2, 30].map(tags).into(),
        plain_features: features.clone(),
        features,
        ..Default::default()
    }
}

fn gradients(classifier: &TokenClassifier, sampler: SamplerConfig) -> BTreeMap<String, Vec<f32>> {
    let (task, params) = (FineTuning::new(classifier, &[post()], &[], sampler).unwrap(), classifier.params());
    params.allocate_gradients();
    let loss = task.loss(&task.samples(0));
    assert!(loss.count == 35 && loss.losses.learn(&loss.batch).unwrap().is_finite());
    params.with_gradients(|all| {
        params.slots().iter().map(|slot| (slot.name.clone(), all[slot.range.clone()].to_vec())).collect()
    })
}

#[test]
fn every_parameter_of_softner_gets_a_gradient() {
    for (name, gradient) in gradients(&classifier(0, 1.0), PLAIN) {
        assert!(gradient.iter().any(|value| value.abs() > 1e-5), "{name}");
    }
}

#[test]
fn frozen_layers_get_no_gradient_and_the_others_get_the_same() {
    let (free, frozen) = (gradients(&classifier(0, 1.0), PLAIN), gradients(&classifier(2, 1.0), PLAIN));
    for (name, gradient) in frozen {
        match ["embeddings.", "layers.0.", "layers.1."].iter().any(|part| name.contains(part)) {
            true => assert!(gradient.iter().all(|value| *value == 0.0), "{name}"),
            false => assert_eq!(gradient, free[&name], "{name}"),
        }
    }
}

#[test]
fn each_layer_learns_slower_than_the_one_above() {
    let classifier = classifier(0, 0.5);
    let factor = |part| classifier.params().slots().iter().find(|slot| slot.name.contains(part)).unwrap().rate_factor;
    let parts = ["embeddings", "layers.0.", "layers.1.", "layers.2.", "final_norm", "head", "classifier"];
    assert_eq!(parts.map(factor), [0.125, 0.25, 0.5, 1.0, 1.0, 1.0, 10.0]);
}

#[test]
fn dropped_markup_gives_the_plain_post_and_dropped_pieces_another_one() {
    let classifier = classifier(0, 1.0);
    let pieces = |post: LabelledPost, sampler| {
        FineTuning::new(&classifier, &[post], &[], sampler)
            .unwrap()
            .samples(0)
            .iter()
            .map(FineTuning::pieces)
            .sum::<usize>()
    };
    let plain = LabelledPost { sentences: without_markup(&post().sentences), ..post() };
    assert_eq!(pieces(post(), SamplerConfig { markup_dropout: 1.0, ..PLAIN }), pieces(plain.clone(), PLAIN));
    assert!(pieces(post(), PLAIN) > pieces(plain, PLAIN));
    assert_ne!(gradients(&classifier, SamplerConfig { piece_dropout: 0.3, ..PLAIN }), gradients(&classifier, PLAIN));
}
