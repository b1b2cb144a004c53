//! What a tagger found: the commonest entities, and some posts with their mentions.

use std::path::Path;

use anyhow::Result;
use indicatif::HumanCount;

use super::html::{escaped, figure, mention, table};
use crate::score::{Rule, spans};
use crate::tables::{self, StoredDocument, StoredPart};

const ENTITIES: usize = 20;
const POSTS: usize = 8;
const POST_SENTENCES: usize = 8;

pub fn of(folder: &Path) -> Result<String> {
    let commonest = tables::commonest_entities(folder, None, ENTITIES)?;
    if commonest.is_empty() {
        return Ok(String::new());
    }
    let rows = commonest.into_iter().map(|((text, kind), count)| [text, kind, HumanCount(count).to_string()]);
    let (parts, mut posts) = (StoredPart::all(folder)?, Vec::new());
    // Spread over the parts, so that the samples do not all come from the start.
    for part in parts.iter().step_by(parts.len().div_ceil(POSTS).max(1)) {
        let has_mention =
            |post: &StoredDocument| post.labels.iter().take(POST_SENTENCES).flatten().any(|tag| tag != "O");
        let tagged = part.read()?.filter(|post| post.as_ref().map_or(true, has_mention));
        for post in tagged.take(POSTS.div_ceil(parts.len())) {
            posts.push(article(&part.source, &post?));
        }
    }
    let commonest = figure("The commonest entities", &table(&["Text", "Type", "Mentions"], rows));
    Ok(format!("{commonest}<figure class=\"posts\"><figcaption>Sample posts</figcaption>{}</figure>", posts.concat()))
}

fn article(source: &str, post: &StoredDocument) -> String {
    let sentences =
        post.analyses.iter().flat_map(|(_, analysis)| analysis.sentences.iter().map(move |own| (analysis, own)));
    let mut text = String::new();
    for ((analysis, sentence), labels) in sentences.zip(&post.labels).take(POST_SENTENCES) {
        let mentions = spans(labels, Rule::Conlleval).into_iter().map(|span| (span.start..span.end, span.kind));
        for (part, kind) in analysis.marked(sentence, mentions) {
            text += &kind.map_or_else(|| escaped(part), |kind| mention(part, kind));
        }
        text.push(' ');
    }
    let more = if post.labels.len() > POST_SENTENCES { "…" } else { "" };
    format!("<article><h3>{} · {}</h3><p>{text}{more}</p></article>", escaped(source), escaped(&post.id))
}
