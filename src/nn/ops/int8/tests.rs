use rand::Rng;

use super::*;
use crate::job::seed;

fn exact(input: &[f32], weights: &[f32]) -> f32 {
    input.iter().zip(weights).map(|(input, weight)| input * weight).sum()
}

#[test]
fn every_kernel_gives_the_same_bits_near_the_exact_product_in_any_batch() {
    let sizes = [1, 3, 12, 17, 64, 257, 770];
    for case in 0..40 {
        let generator = &mut seed::generator(1, "int8", case);
        let [rows, inputs, outputs] = [6, 7, 5].map(|choices| sizes[generator.random_range(0..choices)]);
        let mut random = |count| Vec::from_iter((0..count).map(|_| generator.random_range(-1.0..1.0f32)));
        let (input, weights, bias) =
            (Matrix::new(rows, inputs, random(rows * inputs)), random(outputs * inputs), random(outputs));
        let rounded = Int8Weights::new(&weights, inputs);
        let found = rounded.apply(&input, Some(&bias));
        for (at, value) in found.data.iter().enumerate() {
            let wanted = exact(input.row(at / outputs), &weights[at % outputs * inputs..]) + bias[at % outputs];
            assert!((value - wanted).abs() < 0.016 * (inputs as f32).sqrt(), "case {case}: {value} for {wanted}");
        }
        let last_alone = Matrix::new(1, inputs, input.row(rows - 1).to_vec());
        for kernel in Int8Kernel::available() {
            assert_eq!(rounded.apply_with(kernel, &input, Some(&bias)).data, found.data, "{}", kernel.name);
            assert_eq!(rounded.apply_with(kernel, &last_alone, Some(&bias)).data, found.row(rows - 1));
        }
    }
}

#[test]
fn extreme_rows_neither_saturate_nor_touch_their_neighbours() {
    let rows = [3e6, -7.0, 0.0, f32::NAN, f32::INFINITY].map(|value| vec![value; 300]);
    let (input, weights) = (Matrix::new(5, 300, rows.concat()), Int8Weights::new(&rows[..3].concat(), 300));
    for kernel in Int8Kernel::available() {
        for (at, found) in weights.apply_with(kernel, &input, None).data.into_iter().enumerate() {
            let wanted = exact(&rows[at / 3], &rows[at % 3]);
            let is_close = (found - wanted).abs() <= 1e-4 * wanted.abs();
            assert!(
                if wanted.is_finite() { is_close } else { !found.is_finite() },
                "{}: {found} for {wanted}",
                kernel.name
            );
        }
    }
}
