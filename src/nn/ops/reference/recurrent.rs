//! The references of the ops of ELMo and of the recurrent taggers.

use std::ops::Range;

use anyhow::Result;
use candle_core::{DType, Tensor};

use super::super::*;
use super::{Comparison, IDS, OpCheck, PIECES, compare, random, tensor};

const STEPS: usize = 3;
const INPUTS: usize = 3;
const SIZE: usize = 19;
const PROJECTED: usize = 7;

type Plain = candle_core::Result<Tensor>;

pub fn comparisons(check: &OpCheck) -> Result<Vec<Comparison>> {
    let sequences = &Vec::from_iter(check.batch.sequences());
    let linear = |p: &[Param]| Linear { weight: p[0].clone(), bias: Some(p[1].clone()) };
    // At full size, recurrent weights would blow rounding up.
    let scale_down =
        |p: &[Param]| p.iter().for_each(|own| own.set(&{ Vec::from_iter(own.values().iter().map(|x| x / 4.0)) }));
    let gru_shapes = [(3 * SIZE, INPUTS), (1, 3 * SIZE), (3 * SIZE, SIZE), (1, 3 * SIZE)];
    let gru = |p: &[Param], steps, reversed| {
        scale_down(&p[2..3]);
        Gru { input: linear(p), recurrent: linear(&p[2..]), steps, reversed }
    };
    let short_gru = |p: &[Param]| Chain::of(SplitRows(STEPS)).then(gru(p, Some(STEPS), false));
    let lstm = |name, projected: Option<usize>, reversed| {
        let shapes = [(4 * SIZE, INPUTS), (1, 4 * SIZE), (4 * SIZE, projected.unwrap_or(SIZE)), (PROJECTED, SIZE)];
        let fused = |p: &[Param]| {
            scale_down(&p[2..]);
            Lstm { input: linear(p), recurrent: p[2].clone(), projection: p.get(3).cloned(), reversed }
        };
        let plain = |x: &Tensor, p: &[Tensor]| along(x, sequences, reversed, |inputs| plain_lstm(inputs, p));
        compare(name, check, INPUTS, &shapes[..3 + usize::from(projected.is_some())], fused, &plain)
    };
    let ids = Vec::from_iter((0..2 * PIECES).map(|at| (at * 5 % IDS) as u32));
    let look_up = |p: &[Param]| {
        let rows = Chain::of(LookUp { table: p[0].clone(), indices: ids.clone() }).then(JoinRows(2));
        Concat(vec![Chain::default(), rows])
    };
    let argmax_mask = argmax_mask(check, sequences)?;
    [
        compare("GRU", check, STEPS * INPUTS, &gru_shapes, short_gru, &|x, p| {
            let inputs = x.chunk(STEPS, 1)?;
            Tensor::cat(&plain_gru(&inputs, p)?, 1)?.reshape((PIECES * STEPS, SIZE))
        }),
        compare("GRU, reversed", check, INPUTS, &gru_shapes, |p| gru(p, None, true), &|x, p| {
            along(x, sequences, true, |inputs| plain_gru(inputs, p))
        }),
        lstm("LSTM, projected", Some(PROJECTED), false),
        lstm("LSTM, reversed", None, true),
        compare("look-up", check, INPUTS, &[(IDS, SIZE)], look_up, &|x, p| {
            let rows = p[0].index_select(&Tensor::new(&ids[..], x.device())?, 0)?;
            Tensor::cat(&[x, &rows.reshape((PIECES, 2 * SIZE))?], 1)
        }),
        compare("highway", check, 3 * SIZE, &[], |_| Highway, &|x, _| {
            let parts = x.chunk(3, 1)?;
            let carried = sigmoid(&parts[2])?;
            (&carried * &parts[0])? + ((1.0 - carried)? * parts[1].relu()?)?
        }),
        compare("largest in runs", check, SIZE, &[], |_| MaxPool(sequences.clone()), &|x, _| {
            by_run(&(x * &argmax_mask)?, sequences, |rows| rows.sum_keepdim(0))
        }),
        compare("weighed rows", check, SIZE + 1, &[], |_| WeighRows, &|x, _| {
            by_run(x, sequences, |rows| {
                let weights = rows.narrow(1, SIZE, 1)?.exp()?;
                rows.narrow(1, 0, SIZE)?.broadcast_mul(&weights)?.broadcast_div(&weights.mean_keepdim(0)?)
            })
        }),
        sampled_softmax(check),
    ]
    .into_iter()
    .collect()
}

fn sigmoid(x: &Tensor) -> Plain {
    (x.neg()?.exp()? + 1.0)?.recip()
}

fn by_run(x: &Tensor, runs: &[Range<usize>], of_run: impl Fn(Tensor) -> Plain) -> Plain {
    let parts = runs.iter().map(|run| of_run(x.narrow(0, run.start, run.len())?));
    Tensor::cat(&parts.collect::<Result<Vec<_>, _>>()?, 0)
}

/// Runs a recurrent layer on each sequence. `states` gets a sequence's rows in the order of reading.
fn along(
    x: &Tensor,
    sequences: &[Range<usize>],
    reversed: bool,
    states: impl Fn(&[Tensor]) -> candle_core::Result<Vec<Tensor>>,
) -> Plain {
    let ordered = |rows: Vec<Tensor>| if reversed { rows.into_iter().rev().collect() } else { rows };
    by_run(x, sequences, |rows| Tensor::cat(&ordered(states(&ordered(rows.chunk(rows.dim(0)?, 0)?))?), 0))
}

fn plain_gru(inputs: &[Tensor], p: &[Tensor]) -> candle_core::Result<Vec<Tensor>> {
    let mut state = Tensor::zeros((inputs[0].dim(0)?, SIZE), DType::F64, p[0].device())?;
    let step = |input: &Tensor| {
        let from_input = input.contiguous()?.matmul(&p[0].t()?)?.broadcast_add(&p[1])?.chunk(3, 1)?;
        let from_state = state.matmul(&p[2].t()?)?.broadcast_add(&p[3])?.chunk(3, 1)?;
        let reset = sigmoid(&(&from_input[0] + &from_state[0])?)?;
        let update = sigmoid(&(&from_input[1] + &from_state[1])?)?;
        let candidate = (&from_input[2] + (reset * &from_state[2])?)?.tanh()?;
        state = (((1.0 - &update)? * candidate)? + (update * &state)?)?;
        Ok(state.clone())
    };
    inputs.iter().map(step).collect()
}

fn plain_lstm(inputs: &[Tensor], p: &[Tensor]) -> candle_core::Result<Vec<Tensor>> {
    let zeros = |size| Tensor::zeros((1, size), DType::F64, p[0].device());
    let (mut state, mut memory) = (zeros(p[2].dim(1)?)?, zeros(SIZE)?);
    let step = |input: &Tensor| {
        let sums = ((input.matmul(&p[0].t()?)? + &p[1])? + state.matmul(&p[2].t()?)?)?.chunk(4, 1)?;
        memory = ((sigmoid(&(&sums[1] + 1.0)?)? * &memory)? + (sigmoid(&sums[0])? * sums[2].tanh()?)?)?;
        let output = (sigmoid(&sums[3])? * memory.tanh()?)?;
        state = p.get(3).map_or(Ok(output.clone()), |projection| output.matmul(&projection.t()?))?;
        Ok(state.clone())
    };
    inputs.iter().map(step).collect()
}

/// Returns a mask with a 1 at the first largest input of each column of each run, as the device sees them. candle's
/// `max` has a wrong gradient on ties, and rounding makes ties.
fn argmax_mask(check: &OpCheck, runs: &[Range<usize>]) -> Result<Tensor> {
    let seen = if check.device.is_gpu() { DType::BF16 } else { DType::F32 };
    let rows = tensor(&random("input", PIECES, SIZE))?.to_dtype(seen)?.to_dtype(DType::F32)?.to_vec2::<f32>()?;
    let mut argmax_mask = Matrix::zeros(PIECES, SIZE);
    for (run, column) in runs.iter().flat_map(|run| (0..SIZE).map(move |column| (run.clone(), column))) {
        let winner = run.rev().max_by(|a, b| rows[*a][column].total_cmp(&rows[*b][column])).expect("no run is empty");
        argmax_mask.row_mut(winner)[column] = f32::from(rows[winner][column] > 0.0);
    }
    Ok(tensor(&argmax_mask)?.to_dtype(DType::F64)?)
}

fn sampled_softmax(check: &OpCheck) -> Result<Comparison> {
    let classes = |purpose, rows: Vec<u32>| Classes { offsets: random(purpose, 1, rows.len()).data.into_vec(), rows };
    let (samples, targets) = (classes("samples", vec![3, 0, 3, 9, 4]), classes("targets", check.batch.ids().to_vec()));
    let fused = |p: &[Param]| {
        let scores = SampledScores { table: p[0].clone(), samples: samples.clone(), targets: targets.clone() };
        Chain::of(scores).then(CrossEntropy(vec![samples.rows.len() as u32; PIECES]))
    };
    compare("sampled softmax", check, INPUTS, &[(IDS, INPUTS)], fused, &|x, p| {
        let [sampled, own] = [&samples, &targets].map(|classes| Tensor::new(&classes.rows[..], x.device()));
        let offsets = |classes: &Classes| Tensor::new(&classes.offsets[..], x.device())?.to_dtype(DType::F64);
        let (sampled, own) = (sampled?, own?);
        let others = x.matmul(&p[0].index_select(&sampled, 0)?.t()?)?.broadcast_add(&offsets(&samples)?)?;
        let counts = own.unsqueeze(1)?.broadcast_ne(&sampled.unsqueeze(0)?)?.to_dtype(DType::F64)?;
        let own = ((x * p[0].index_select(&own, 0)?)?.sum(1)? + offsets(&targets)?)?;
        (((others.exp()? * counts)?.sum(1)? + own.exp()?)?.log()? - own)?.unsqueeze(1)
    })
}
