//! Recognises stackmill's files in a folder that has no ledger, because stackmill 0.1.0 wrote it or because it was
//! copied without its hidden files.
//!
//! Its manifest may list a user's files too, so only the exact names that its stage writes count.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;

use super::{Scope, files};

const TOKENIZER: &str = r"tokenizer\.json|tokenizer_config\.json";
const SPILLS: &str = r"counts-\d{3}\.partial";
const MODEL_FOLDERS: &str =
    r"interim|fold-\d+|mining|encoder|model|partner-\d+|recognizer|segmenter|filter|classifier|lms|fasttext";
const MODEL_FILES: &str = r"(?x: README\.md | metrics\.jsonl | (model|checkpoint)\.safetensors | (labels|words|vectors)\.txt
    | (config|tagger|crf|lms|fasttext|recognizer|frequencies|out_of_fold|negatives|pairs)\.json
    | (fasttext|checkpoint|pairs)\.bin | spill | lexicon\.tsv | (code|english)-(words|characters)\.(arpa|bin)
    | (gold-boundaries\.)?(dev|test|github)\.(tags|scores\.json) )";

/// Returns the relative paths of the files in `folder` that its last run wrote.
pub(super) fn files_in(folder: &Path, scope: Scope) -> Result<BTreeSet<PathBuf>> {
    let Some(recipe) = scope.last_recipe(folder)? else { return Ok(BTreeSet::new()) };
    let names = match scope.manifest(folder)? {
        Some(manifest) => Vec::from_iter(manifest.outputs.into_keys().map(PathBuf::from)),
        None => files::list_inside(folder)?,
    };
    let own = Regex::new(&format!(r"^({})(\.partial)?$", pattern(&recipe.stage, scope)))?;
    Ok(names.into_iter().filter(|name| name.to_str().is_some_and(|name| own.is_match(name))).collect())
}

/// Returns a regular expression for the relative paths that `stage` writes.
fn pattern(stage: &str, scope: Scope) -> String {
    match stage {
        "extract" | "corpus" | "tag" | "embed" => format!(
            r"(documents|sentences|snippets|entities|embeddings|rejects)/{}\d{{6,}}\.parquet",
            scope.shard().file_prefix()
        ),
        "sample" => r"(?x: README\.md | Posts\.xml | english/prose\.txt | so-ner/(train|dev|test)\.txt
            | somd/subtask1_(train|test)\.(data\.txt|labels\.txt|articles\.tsv) )"
            .to_owned(),
        "vocab" => format!("{TOKENIZER}|{SPILLS}"),
        "pack" => format!(r"{TOKENIZER}|pack\.json|(ids|word_starts|sentences|documents)\.bin"),
        "words" => format!(r"sentences\.txt|ends\.bin|(counts|words)\.json|{SPILLS}"),
        "distill_labels" => r"posts-\d{6,}\.json".to_owned(),
        "somd_split" => r"notes\.txt|(train|dev|test)\.(data\.txt|labels\.txt|articles\.tsv)".to_owned(),
        // A stale model's folder is archived whole, so these names matter only for resuming an unfinished one.
        _ => format!("(({MODEL_FOLDERS})/)*({TOKENIZER}|{SPILLS}|{MODEL_FILES})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_the_first_format_is_known() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1");
        let stages = ["corpus/job", "checkpoints/job"].map(|area| root.join(area).read_dir().unwrap());
        for folder in stages.into_iter().flatten().map(|entry| entry.unwrap().path()) {
            let mut written = BTreeSet::from_iter(files::list_inside(&folder).unwrap());
            written.remove(Path::new("manifest.json"));
            assert_eq!(files_in(&folder, Scope::Folder).unwrap(), written, "{}", folder.display());
        }
    }
}
