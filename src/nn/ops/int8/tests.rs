use std::sync::Arc;

use rand::Rng;

use super::*;
use crate::job::seed;
use crate::nn::ops::{Attention, Chain, ConstantRows, Dropout, GatedGelu, Gelu, Kernel, Norm, Residual};
use crate::nn::{Batch, Init, Params, Runtime};

fn exact(input: &[f32], weights: &[f32]) -> f32 {
    input.iter().zip(weights).map(|(input, weight)| input * weight).sum()
}

#[test]
fn every_kernel_is_near_the_exact_product_with_the_same_bits_in_any_batch() {
    let sizes = [1, 3, 12, 17, 64, 129, 770];
    for case in 0..40 {
        let generator = &mut seed::generator(1, "int8", case);
        let [rows, inputs, outputs] = [5, 7, 6].map(|choices| sizes[generator.random_range(0..choices)]);
        let mut random = |count| Vec::from_iter((0..count).map(|_| generator.random_range(-1.0..1.0f32)));
        let (input, weights, bias) =
            (Matrix::new(rows, inputs, random(rows * inputs)), random(outputs * inputs), random(outputs));
        let last_alone = Matrix::new(1, inputs, input.row(rows - 1).to_vec());
        for kernel in Int8Kernel::available() {
            let rounded = Int8Weights::for_kernel(kernel, &weights, inputs);
            let found = rounded.apply(&input, Some(&bias));
            for (at, value) in found.data.iter().enumerate() {
                let wanted = exact(input.row(at / outputs), &weights[at % outputs * inputs..]) + bias[at % outputs];
                assert!((value - wanted).abs() < 0.04 * (inputs as f32).sqrt(), "case {case}: {value} for {wanted}");
            }
            assert_eq!(rounded.apply(&last_alone, Some(&bias)).data, found.row(rows - 1), "{}", kernel.name);
            let portable = *Int8Kernel::available().last().unwrap();
            let portable = Int8Kernel { limits: kernel.limits, ..portable };
            let checked = Int8Weights::for_kernel(portable, &weights, inputs).apply(&input, Some(&bias));
            assert_eq!(checked.data, found.data, "{}", kernel.name);
        }
    }
}

#[test]
fn no_rows_and_the_rows_of_several_tasks_are_multiplied() {
    let weights = Int8Weights::new(&[0.5, -1.0, 2.0].repeat(70), 3);
    let one = weights.apply(&Matrix::new(1, 3, vec![1.0, 2.0, 3.0]), None).data;
    for rows in [0, TASK_ROWS + 1, 2 * TASK_ROWS + 17] {
        assert_eq!(weights.apply(&Matrix::new(rows, 3, [1.0, 2.0, 3.0].repeat(rows)), None).data, one.repeat(rows));
    }
}

#[test]
fn an_outlier_leaves_the_rest_of_its_row_its_precision() {
    let generator = &mut seed::generator(1, "outlier", 0);
    let mut random = |count| Vec::from_iter((0..count).map(|_| generator.random_range(-1.0..1.0f32)));
    let (mut input, weights) = (random(256), random(64 * 256));
    input[7] = 100.0;
    let found = Int8Weights::for_kernel(*Int8Kernel::available().last().unwrap(), &weights, 256)
        .apply(&Matrix::new(1, 256, input.clone()), None);
    let errors = found.data.iter().zip(weights.chunks(256)).map(|(found, row)| (found - exact(&input, row)).powi(2));
    // Rounding the row as it is, in steps of 100 / 127, would give about 2.
    assert!((errors.sum::<f32>() / 64.0).sqrt() < 0.7);
}

#[test]
fn extreme_rows_neither_saturate_nor_touch_their_neighbours() {
    // A lone value is spread into a block of the largest integers.
    let lone = |value| Vec::from_iter((0..300).map(|at| if at == 5 { value } else { 0.0 }));
    let finite = [vec![3e6; 300], vec![-7.0; 300], vec![0.0; 300], lone(2.0)];
    let rows = [&finite[..], &[lone(f32::NAN), lone(f32::INFINITY)]].concat();
    for kernel in Int8Kernel::available() {
        let weights = Int8Weights::for_kernel(kernel, &finite.concat(), 300);
        for (at, found) in weights.apply(&Matrix::new(6, 300, rows.concat()), None).data.into_iter().enumerate() {
            let (input, weights) = (&rows[at / 4], &rows[at % 4]);
            let (wanted, size) = (exact(input, weights), exact(input, input).sqrt() * exact(weights, weights).sqrt());
            let is_right = if wanted.is_finite() { (found - wanted).abs() <= 0.02 * size } else { !found.is_finite() };
            assert!(is_right, "{}: {found} for {wanted}", kernel.name);
        }
    }
}

/// A row times itself or its negative is as near to the bound on a 16-bit sum as any product gets.
#[test]
fn sums_of_16_bits_do_not_overflow_on_aligned_rows() {
    for (case, inputs) in (0..).zip([128, 384, 1152]) {
        let generator = &mut seed::generator(1, "aligned", case);
        let mut rows =
            Vec::from_iter((0..32 * inputs).map(|_| generator.random_range(-1.0..1.0f32).powi(1 + 8 * case as i32)));
        rows.extend(Vec::from_iter(rows.iter().map(|value| -value)));
        for kernel in Int8Kernel::available() {
            let found =
                Int8Weights::for_kernel(kernel, &rows, inputs).apply(&Matrix::new(64, inputs, rows.clone()), None);
            for (at, row) in rows.chunks(inputs).enumerate() {
                let (wanted, found) = (exact(row, row), found.row(at));
                let errors = [found[at] - wanted, found[(at + 32) % 64] + wanted];
                assert!(errors.iter().all(|error| error.abs() < 0.02 * wanted), "{}: {errors:?}", kernel.name);
            }
        }
    }
}

/// The ops that only int8 inference runs in another way.
#[test]
fn the_ops_between_products_are_near_their_exact_twins_in_any_batch() {
    let mut params = Params::default();
    let [gain, bias] = ["gain", "bias"].map(|name| params.declare(name, &[3 * 70], Init::Normal(1.0)));
    params.initialize(1);
    let norm = |bias| Chain::of(Norm { gain: gain.clone(), bias, epsilon: 1e-5 });
    let residual = Chain::of(Residual { branch: norm(None), dropout: Dropout::NONE });
    let mut ops = vec![(norm(Some(bias)), 210, 1e-4), (residual, 210, 1e-4)];
    ops.extend([(Chain::of(Gelu), 210, 2e-4), (Chain::of(GatedGelu), 210, 2e-3)]);
    for (size, reach) in
        [(32, None), (64, Some(64)), (96, Some(0)), (32, Some(17)), (8, Some(3)), (16, Some(5)), (48, None)]
    {
        ops.push((Chain::of(Attention { heads: 2, reach, dropout: Dropout::NONE }), 6 * size, 0.06));
    }
    let lengths = [1, 2, 15, 16, 17, 150, 33];
    for (case, (op, columns, tolerance)) in ops.into_iter().enumerate() {
        let (generator, largest) = (&mut seed::generator(1, "twins", case as u64), if case < 4 { 6.0 } else { 2.0 });
        let all = Vec::from_iter((0..234 * columns).map(|_| generator.random_range(-largest..largest)));
        let run = |int8: bool, lengths: &[usize]| {
            let mut batch = Batch::for_inference(Runtime::default());
            (batch.int8, batch.kernel) = (int8, Kernel::fastest_f32());
            for length in lengths {
                batch.push(&vec![0; *length], *length, 0);
            }
            let input = Matrix::new(batch.len(), columns, all[all.len() - batch.len() * columns..].to_vec());
            Chain::of(ConstantRows(input)).then(op.clone()).evaluate(&Arc::new(batch)).unwrap().data
        };
        let (found, wanted) = (run(true, &lengths), run(false, &lengths));
        assert_eq!(found.len(), wanted.len());
        for (found, wanted) in found.iter().zip(wanted) {
            assert!((found - wanted).abs() < tolerance, "case {case}: {found} for {wanted}");
        }
        assert!(found.ends_with(&run(true, &lengths[6..])), "case {case}");
    }
}
