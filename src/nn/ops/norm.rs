//! Layer normalisation.

use rayon::prelude::*;

use super::{Init, Matrix, Op, Param, Params, Residual, Tape, math};

pub struct Norm {
    pub gain: Param,
    pub bias: Option<Param>,
    pub epsilon: f32,
}

impl Norm {
    /// Declares a norm without a bias, for use outside an encoder.
    pub fn declare(name: &str, size: usize, params: &mut Params) -> Self {
        Norm {
            gain: params.declare(&format!("{name}.weight"), &[size], Init::Constant(1.0)),
            bias: None,
            epsilon: 1e-5,
        }
    }

    /// Normalises `input` for 8-bit inference, and saves nothing for a backward pass.
    fn infer(&self, input: &Matrix) -> Matrix {
        let (gain, bias) = (self.gain.values(), self.bias.as_ref().map(Param::values));
        let (gain, bias) = (&*gain, bias.as_deref());
        let mut output = Matrix::from_pool(input.rows, input.columns);
        let rows = output.par_rows_mut().enumerate();
        rows.for_each(|(row, output)| normalize_for_inference(input.row(row), output, gain, bias, self.epsilon));
        output
    }
}

impl Op for Norm {
    fn forward(&self, mut input: Matrix, tape: &mut Tape) -> Matrix {
        if tape.batch.int8 {
            return self.infer(&input);
        }
        let (gain, bias) = (self.gain.values(), self.bias.as_ref().map(Param::values));
        let (gain, bias) = (&*gain, bias.as_deref());
        let mut output = Matrix::from_pool(input.rows, input.columns);
        let rows = input.par_rows_mut().zip(output.par_rows_mut());
        let scales = rows.map(|(row, output)| normalize(row, output, gain, bias, self.epsilon)).collect();
        tape.save(Matrix::new(input.rows, 1, scales));
        tape.save(input);
        output
    }

    fn forward_from(&self, input: &Matrix, tape: &mut Tape) -> Matrix {
        if tape.batch.int8 { self.infer(input) } else { self.forward(input.par_clone(), tape) }
    }

    fn backward(&self, mut gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (normalized, scales) = (tape.restore(), tape.restore());
        self.gain.add_gradient(|sums| math::add_column_sums(sums, &gradient.data, Some(&normalized.data)));
        if let Some(bias) = &self.bias {
            bias.add_gradient(|sums| math::add_column_sums(sums, &gradient.data, None));
        }
        let gain = &*self.gain.values();
        let rows = gradient.par_rows_mut().enumerate();
        rows.for_each(|(row, gradient)| input_gradient(gradient, normalized.row(row), gain, scales.data[row]));
        gradient
    }
}

/// The norm of a residual sum, which a GPU computes in one kernel.
pub struct NormedResidual {
    pub residual: Residual,
    pub norm: Norm,
}

impl Op for NormedResidual {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        self.norm.forward(self.residual.forward(input, tape), tape)
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        self.residual.backward(self.norm.backward(gradient, tape), tape)
    }
}

#[inline(always)]
fn scale_for(variance: f32, epsilon: f32) -> f32 {
    // An overflow must reach the loss, and not pass for a row of zeros.
    if variance.is_finite() { 1.0 / (variance + epsilon).sqrt() } else { f32::NAN }
}

vectorized! {
    /// Leaves `row` with mean 0 and variance 1, writes the norm's result to `output`, and returns the factor by which
    /// the row was scaled.
    fn normalize(row: &mut [f32], output: &mut [f32], gain: &[f32], bias: Option<&[f32]>, epsilon: f32) -> f32 {
        let count = row.len() as f32;
        let mean = math::sum(row, |value| value) / count;
        let variance = math::sum(row, |value| (value - mean) * (value - mean)) / count;
        let scale = scale_for(variance, epsilon);
        for ((value, output), gain) in row.iter_mut().zip(&mut *output).zip(gain) {
            *value = (*value - mean) * scale;
            *output = *value * gain;
        }
        if let Some(bias) = bias {
            output.iter_mut().zip(bias).for_each(|(output, bias)| *output += bias);
        }
        scale
    }

    fn normalize_for_inference(row: &[f32], output: &mut [f32], gain: &[f32], bias: Option<&[f32]>, epsilon: f32) {
        let share = 1.0 / row.len() as f32;
        let mean = math::tree_sum(row, |value| value) * share;
        let scale = scale_for(math::tree_sum(row, |value| (value - mean) * (value - mean)) * share, epsilon);
        let scaled = row.iter().zip(gain).map(|(value, gain)| (value - mean) * scale * gain);
        match bias {
            Some(bias) => output.iter_mut().zip(scaled).zip(bias).for_each(|((to, value), bias)| *to = value + bias),
            None => output.iter_mut().zip(scaled).for_each(|(to, value)| *to = value),
        }
    }

    fn input_gradient(gradient: &mut [f32], normalized: &[f32], gain: &[f32], scale: f32) {
        gradient.iter_mut().zip(gain).for_each(|(gradient, gain)| *gradient *= gain);
        let count = gradient.len() as f32;
        let mean = math::sum(gradient, |value| value) / count;
        let along = math::sum_pairs(gradient, normalized, |gradient, normalized| gradient * normalized) / count;
        for (gradient, normalized) in gradient.iter_mut().zip(normalized) {
            *gradient = (*gradient - mean - normalized * along) * scale;
        }
    }
}
