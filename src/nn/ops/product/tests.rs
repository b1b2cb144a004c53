use rand::Rng;

use super::*;
use crate::job::seed;

/// Multiples of 1/8 up to 2 are exact in bf16, and so are their sums in f32.
/// So all but integer kernels must agree to the bit.
fn exact_matrix(rows: usize, columns: usize, generator: &mut seed::Generator) -> Matrix {
    Matrix::new(rows, columns, (0..rows * columns).map(|_| generator.random_range(-16..=16) as f32 / 8.0).collect())
}

fn at(view: View, row: usize, column: usize) -> f32 {
    if view.transposed { view.line(column)[row] } else { view.line(row)[column] }
}

#[test]
fn every_kernel_multiplies_blocks_of_any_shape_and_order() {
    let sizes = [1, 2, 5, 6, 7, 16, 17, 33, 64, 67, 200, 401];
    for case in 0..120 {
        let generator = &mut seed::generator(1, "product", case);
        let [rows, mut depth, columns] = std::array::from_fn(|_| sizes[generator.random_range(0..sizes.len())]);
        if rows * columns < 3000 && case % 2 == 0 {
            depth += 768;
        }
        let side = rows.max(depth).max(columns) + 3;
        let operands = exact_matrix(side, side, generator);
        let orient = |flip: bool| if flip { operands.view().t() } else { operands.view() };
        let left = orient(generator.random()).block(1..1 + rows, 2..2 + depth);
        let right = orient(generator.random()).block(3..3 + depth, 0..columns);
        let (before, bias) = (exact_matrix(rows, columns, generator), exact_matrix(1, columns, generator));
        let addend = [Addend::Zero, Addend::Bias(&bias.data), Addend::Output][case as usize % 3];
        let expected: Vec<f32> = (0..rows * columns)
            .map(|index| {
                let (row, column) = (index / columns, index % columns);
                let start = [0.0, bias.data[column], before.data[index]][case as usize % 3];
                start + (0..depth).map(|k| at(left, row, k) * at(right, k, column)).sum::<f32>()
            })
            .collect();
        for kernel in Kernel::available() {
            for threading in [Threading::All, Threading::One] {
                let mut out = before.clone();
                kernel.multiply(left, right, addend, out.view_mut(), threading);
                let allowed = if kernel.format == Format::Int16 { 1e-3 * depth as f32 } else { 0.0 };
                let close = out.data.iter().zip(&expected).all(|(found, exact)| (found - exact).abs() <= allowed);
                assert!(close, "{} at {rows}x{depth}x{columns}, case {case}", kernel.name);
            }
        }
    }
}

#[test]
fn an_element_has_the_same_bits_inside_a_tile_and_at_its_edge() {
    let generator = &mut seed::generator(1, "edges", 0);
    let mut draw =
        |rows, columns| Matrix::new(rows, columns, (0..rows * columns).map(|_| generator.random()).collect());
    let (left, right, bias) = (draw(70, 801), draw(801, 70), draw(1, 70));
    for kernel in Kernel::available() {
        let (mut whole, mut part) = (Matrix::zeros(70, 70), Matrix::zeros(1, 5));
        kernel.multiply(left.view(), right.view(), Addend::Bias(&bias.data), whole.view_mut(), Threading::All);
        let (row, columns) = (left.view().block(20..21, 0..801), right.view().block(0..801, 3..8));
        kernel.multiply(row, columns, Addend::Bias(&bias.data[3..8]), part.view_mut(), Threading::One);
        assert_eq!(part.data, whole.row(20)[3..8], "{}", kernel.name);
    }
}

#[test]
fn extreme_rows_neither_overflow_nor_touch_their_neighbours() {
    let depth = 2 * BLOCK_WORDS;
    let one_hot = |value: f32| (0..depth).map(|at| if at == 5 { value } else { 0.0 }).collect::<Vec<_>>();
    let rows = [
        vec![-3e6; depth],
        one_hot(-7.0),
        vec![1e-10; depth],
        vec![0.0; depth],
        one_hot(f32::NAN),
        one_hot(f32::INFINITY),
    ];
    let matrix = Matrix::new(6, depth, rows.concat());
    for kernel in Kernel::available() {
        let mut out = Matrix::zeros(6, 6);
        kernel.multiply(matrix.view(), matrix.view().t(), Addend::Zero, out.view_mut(), Threading::One);
        for (at, found) in out.data.iter().enumerate() {
            let exact: f32 = rows[at / 6].iter().zip(&rows[at % 6]).map(|(left, right)| left * right).sum();
            let close = (found - exact).abs() <= 1e-2 * exact.abs();
            assert!(if exact.is_finite() { close } else { !found.is_finite() }, "{}: {found} for {exact}", kernel.name);
        }
    }
}

#[test]
fn bf16_rounds_to_the_nearest_and_keeps_nan() {
    let values = [1.0 + 1.0 / 256.0, 1.0 + 3.0 / 256.0, 1.006, f32::NAN, -f32::NAN];
    let mut out = Matrix::zeros(5, 1);
    for kernel in Kernel::available().into_iter().filter(|kernel| kernel.format == Format::Bf16) {
        kernel.multiply(
            View::new(&values, 5, 1),
            View::new(&[1.0], 1, 1),
            Addend::Zero,
            out.view_mut(),
            Threading::One,
        );
        assert_eq!(out.data[..3], [1.0, 1.0 + 4.0 / 256.0, 1.0 + 2.0 / 256.0]);
        assert!(out.data[3..].iter().all(|value| value.is_nan()));
    }
}
