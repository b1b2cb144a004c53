//! The `tag` command and stage.

use std::process::Command;

use serde_json::{Value, json};
use stackmill::internals::job::Shard;
use stackmill::internals::lexical::Subwords;
use stackmill::internals::nn::{Fusion, Runtime};
use stackmill::internals::processing::{DocumentPipeline, Model};
use stackmill::internals::sources::Input;
use stackmill::internals::taggers::{ClassifierStart, Prediction, Tagger, TaggerConfig, TokenClassifier};
use stackmill::internals::text::Post;

use crate::extract::{Desk, sample_dump};
use crate::support::{Expect, assert_mentions, case, stackmill};
use crate::tables::{all_rows, column, counts, rows};

fn labels() -> Vec<String> {
    ["O", "B-Code", "I-Code"].map(String::from).into()
}

/// Each run of inline code is an entity.
struct CodeTagger(Vec<String>);

impl Tagger for CodeTagger {
    fn labels(&self) -> &[String] {
        &self.0
    }

    fn tag(&self, posts: &[Post]) -> anyhow::Result<Vec<Vec<Prediction>>> {
        let predict = |post: &Post| {
            let runs = post.iter().flat_map(|words| words.chunk_by(|a, b| a.in_code && b.in_code));
            let labels = runs.flat_map(|run| (0..run.len()).map(|at| usize::from(run[0].in_code) + at.min(1)));
            labels.map(|label| Prediction { label, probability: label as f32 / 2.0 }).collect()
        };
        Ok(posts.iter().map(predict).collect())
    }
}

#[test]
fn entities_point_into_the_source_through_any_number_of_batches() {
    let (desk, body) = (Desk::new(), "<p>é. Run <code>a &lt; b</code> now, and then run it once more.</p>");
    let row = |id| {
        let body = if id % 3 == 0 { "".into() } else { quick_xml::escape::escape(body) };
        format!("<row Id='{id}' PostTypeId='1' Title='Why?' Body='{body}'/>\n")
    };
    let inputs = Input::find(&[desk.write("s/Posts.xml", (1..=4500).map(row).collect::<String>())], None).unwrap();
    let pipeline =
        DocumentPipeline { inputs, model: Model::Tagger(&CodeTagger(labels())), ..DocumentPipeline::default() };
    let outcome = pipeline.ensure(&desk.out(), Shard::WHOLE, None).unwrap().outcome;
    assert_mentions(&outcome.summary, &["3,000 entities", "commonest: a < b (Code) 3,000"]);
    let [documents, sentences, _, entities] = all_rows(&desk.out());
    let entity = |id: u32| {
        json!({"source": "s", "doc_id": id.to_string(), "field": "body", "sentence": 2, "type": "Code",
            "text": "a < b", "start": 16, "end": 24, "score": 2.5f32 / 3.0,
            "name": null, "name_type": null, "version": null, "block": "paragraph"})
    };
    assert!(entities.into_iter().eq((1..=4500).filter(|id| id % 3 != 0).map(entity)));
    assert_eq!(documents[0]["body"], body);
    for sentence in sentences {
        let is_entity = sentence["labels"].as_array().unwrap().iter().map(|label| label != "O");
        assert_eq!(is_entity.collect::<Value>(), sentence["in_code"]);
    }
}

/// A desk with an untrained tagger in `model`.
fn with_tagger() -> Desk {
    let desk = Desk::new();
    stackmill(desk.0.path()).args(["run", "demo", "vocab"]).succeeds();
    let encoder = desk.path("corpus/demo/vocab");
    let config = json!({"model_type": "bert", "vocab_size": Subwords::load(&encoder).unwrap().len(), "hidden_size": 32,
        "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32, "max_position_embeddings": 64});
    desk.write("corpus/demo/vocab/config.json", config.to_string());
    let start = ClassifierStart {
        runtime: Runtime::default(),
        encoder: &encoder,
        hub_name: None,
        adapter_rank: None,
        random_weights: true,
        layers: None,
        dropout: None,
        head_rate_factor: 1.0,
        layer_decay: 1.0,
        freeze_layers: 0,
        freeze_word_embeddings: false,
        lstm: None,
        seed: 1,
    };
    let tagger_config = TaggerConfig { window: 64, markup: true, crf: false, ..Default::default() };
    std::fs::create_dir(desk.path("model")).unwrap();
    TokenClassifier::start(&start, labels(), tagger_config, &Fusion::default())
        .unwrap()
        .save(&desk.path("model"))
        .unwrap();
    desk
}

fn tag(desk: &Desk, out: &str) -> Command {
    let mut command = stackmill(desk.0.path());
    command.args(["tag", "--model", "model", "--out", out]);
    command
}

#[test]
fn the_command_its_shards_and_the_stage_give_the_same_rows() {
    let desk = with_tagger();
    tag(&desk, "out").arg(sample_dump()).args(["--threads=1"]).succeeds();
    let expected = all_rows(&desk.out());
    assert!(!expected[3].is_empty() && counts(&desk.out())["entities"] == expected[3].len());
    for shard in ["--shard=1/2", "--shard=0/2"] {
        tag(&desk, "shards").arg(sample_dump()).args([shard, "--threads=3"]).succeeds();
    }
    assert!(all_rows(&desk.path("shards")) == expected);
    desk.write("job.toml", "[tag]\nmodel = \"model\"\n");
    let dump = format!("--set=dump={}", sample_dump().display());
    stackmill(desk.0.path()).args(["run", "job.toml", "tag", &dump]).succeeds();
    assert!(all_rows(&desk.path("corpus/job/tag")) == expected);
    assert_mentions(&desk.extract(sample_dump(), &[]).fails(), &["holds the output of tag"]);
}

#[test]
fn long_sentence() {
    let (desk, input) = (with_tagger(), case("long-sentence/input.jsonl"));
    tag(&desk, "out").arg(&input).succeeds();
    let sentences = rows(&desk.out(), "sentences");
    let [tokens, labels] = ["tokens", "labels"].map(|name| sentences[0][name].as_array().unwrap());
    assert!(tokens.len() > 512 && tokens.len() == labels.len() && tokens.contains(&json!("PostgreSQL")));
    let second = std::fs::read_to_string(input).unwrap().lines().nth(1).unwrap().to_owned();
    tag(&desk, "alone").arg(desk.write("second.jsonl", second)).succeeds();
    assert_eq!(column(&desk.path("alone"), "sentences", "labels"), [sentences[1]["labels"].clone()]);
}

#[test]
fn model_label_mismatch() {
    let (desk, folder) = (Desk::new(), case("model-label-mismatch"));
    let mut command = stackmill(desk.0.path());
    command.args(["tag", "--out", "out", "--model"]).arg(&folder).arg(folder.join("input.jsonl"));
    assert_mentions(&command.fails(), &["3 classes", "2 labels"]);
    assert!(!desk.out().exists());
}
