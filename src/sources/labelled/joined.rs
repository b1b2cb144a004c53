//! Several labelled files as one corpus, each with its own weight in training.

use super::LabelledCorpus;

impl LabelledCorpus {
    /// How often an epoch of training shows the post.
    pub fn weight(&self, post: usize) -> f64 {
        self.weights.get(post).copied().unwrap_or(1.0)
    }

    pub fn set_weight(&mut self, weight: f64) {
        self.weights = vec![weight; self.posts.len()];
    }

    /// The layout stays that of the first file.
    pub fn append(&mut self, other: LabelledCorpus) {
        let (posts, sentences) = (self.posts.len(), self.sentences.len());
        self.weights.resize(posts, 1.0);
        self.weights.extend(other.weights);
        self.posts.extend(other.posts.into_iter().map(|post| post.start + sentences..post.end + sentences));
        self.answers.extend(other.answers.into_iter().map(|post| post + posts));
        self.question_ids.extend(other.question_ids);
        self.sentences.extend(other.sentences);
        self.tags.extend(other.tags);
    }
}
