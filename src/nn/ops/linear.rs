//! The linear layer, which computes `input × weightᵀ + bias`.

use super::matrix::View;
use super::product::{Addend, Threading};
use super::{Init, Int8Weights, Matrix, Op, Param, Params, Tape, math};

pub struct Linear {
    /// The matrix has a row for each output.
    pub weight: Param,
    pub bias: Option<Param>,
}

impl Linear {
    /// Declares a layer outside an encoder, where no configuration says how to initialise it.
    pub fn declare(name: &str, inputs: usize, outputs: usize, params: &mut Params) -> Self {
        Linear {
            weight: params.declare(&format!("{name}.weight"), &[outputs, inputs], Init::for_inputs(inputs)),
            bias: Some(params.declare(&format!("{name}.bias"), &[outputs], Init::Constant(0.0))),
        }
    }

    fn multiply(&self, input: &Matrix, tape: &Tape) -> Matrix {
        let (outputs, inputs) = self.weight.shape();
        let bias = self.bias.as_ref().map(Param::values);
        tape.batch.count_product(input.rows, outputs, inputs);
        if tape.batch.int8 && Int8Weights::suits(outputs) {
            return self.weight.int8().apply(input, bias.as_deref());
        }
        let addend = bias.as_deref().map_or(Addend::Zero, Addend::Bias);
        let mut output = Matrix::from_pool(input.rows, outputs);
        let weight = self.weight.values();
        let weight = View::new(&weight, outputs, inputs);
        tape.batch.kernel.multiply(input.view(), weight.t(), addend, output.view_mut(), Threading::All);
        output
    }
}

impl Op for Linear {
    fn forward(&self, input: Matrix, tape: &mut Tape) -> Matrix {
        let output = self.multiply(&input, tape);
        tape.save(input);
        output
    }

    fn forward_from(&self, input: &Matrix, tape: &mut Tape) -> Matrix {
        if tape.is_recording() { self.forward(input.par_clone(), tape) } else { self.multiply(input, tape) }
    }

    fn backward(&self, gradient: Matrix, tape: &mut Tape) -> Matrix {
        let (outputs, inputs) = self.weight.shape();
        let (mut input, kernel) = (tape.restore(), tape.batch.kernel);
        if input.rows == 0 {
            return input;
        }
        if let Some(bias) = &self.bias {
            bias.add_gradient(|sums| math::add_column_sums(sums, &gradient.data, None));
        }
        self.weight.add_to_view(|sums| {
            kernel.multiply(gradient.view().t(), input.view(), Addend::Output, sums, Threading::All);
            tape.batch.count_product(input.rows, outputs, inputs);
        });
        let weight = self.weight.values();
        kernel.multiply(
            gradient.view(),
            View::new(&weight, outputs, inputs),
            Addend::Zero,
            input.view_mut(),
            Threading::All,
        );
        tape.batch.count_product(input.rows, outputs, inputs);
        input
    }
}
