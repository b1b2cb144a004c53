//! The references of the ops of the taggers' heads.

use std::ops::Range;

use anyhow::Result;
use candle_core::Tensor;

use super::super::*;
use super::{Comparison, OpCheck, PIECES, compare, random, tensor};

const STEPS: usize = 3;
const SIZE: usize = 19;
const LABELS: usize = 5;

pub fn comparisons(check: &OpCheck) -> Result<Vec<Comparison>> {
    let rows = random("given", PIECES, 2);
    let given = tensor(&rows)?;
    let branches = |_: &[Param]| Concat(vec![Chain::of(Tanh), Chain::of(ConstantRows(rows.clone())), Chain::default()]);
    // The sentences start at each label, so some are cut inside a mention.
    let targets: Vec<u32> = (0..PIECES as u32).map(|word| (word + 2) % LABELS as u32).collect();
    let sentences: Vec<_> = check.batch.sequences().collect();
    let crf = |p: &[Param]| CrfLoss {
        transitions: p[0].clone(),
        labels: ["O", "B-a", "I-a", "B-b", "I-b"].map(String::from).into(),
        targets: targets.clone(),
        sentences: sentences.clone(),
    };
    let weighted_sum = |_: &[Param]| Chain::of(SplitRows(STEPS)).then(WeightedSum(STEPS));
    [
        compare("tanh, side by side", check, SIZE, &[], branches, &|x, _| {
            Tensor::cat(&[&x.tanh()?, &given.to_dtype(x.dtype())?, x], 1)
        }),
        compare("weighted sum", check, STEPS * (SIZE + 1), &[], weighted_sum, &|x, _| {
            let runs = x.reshape((PIECES, STEPS, SIZE + 1))?;
            let weights = runs.narrow(2, SIZE, 1)?.exp()?;
            runs.narrow(2, 0, SIZE)?.broadcast_mul(&weights)?.sum(1)?.broadcast_div(&weights.sum(1)?)
        }),
        compare("CRF", check, LABELS, &[(LABELS + 1, LABELS)], crf, &|x, p| {
            let losses = sentences.iter().map(|words| plain_crf(x, &p[0], &targets, words.clone()));
            Tensor::cat(&losses.collect::<Result<Vec<_>, _>>()?, 0)
        }),
    ]
    .into_iter()
    .collect()
}

fn plain_crf(x: &Tensor, transitions: &Tensor, targets: &[u32], words: Range<usize>) -> candle_core::Result<Tensor> {
    let is_legal = |from: usize, to: usize| ![2, 4].contains(&to) || from == to || from + 1 == to;
    let legal = (0..(LABELS + 1) * LABELS).map(|at| f64::from(is_legal(at / LABELS, at % LABELS)));
    let weights = (transitions.exp()? * Tensor::from_vec(legal.collect(), (LABELS + 1, LABELS), x.device())?)?;
    let cell = |matrix: &Tensor, row, column| matrix.narrow(0, row, 1)?.narrow(1, column, 1);
    let label = |word: usize| targets[word] as usize;
    let (mut reach, mut gold) = (x.narrow(0, words.start, 1)?.exp()?, cell(x, words.start, label(words.start))?);
    if is_legal(LABELS, label(words.start)) {
        reach = (reach * weights.narrow(0, LABELS, 1)?)?;
        gold = (gold + cell(transitions, LABELS, label(words.start))?)?;
    }
    for word in words.skip(1) {
        reach = (reach.matmul(&weights.narrow(0, 0, LABELS)?)? * x.narrow(0, word, 1)?.exp()?)?;
        gold = ((gold + cell(x, word, label(word))?)? + cell(transitions, label(word - 1), label(word))?)?;
    }
    reach.sum_keepdim(1)?.log()? - gold
}
