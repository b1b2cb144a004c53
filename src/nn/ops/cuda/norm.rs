//! Norms, dropout and residual branches.

use anyhow::Result;

use super::kernels::Grid;
use super::{Buffer, GpuMatrix, GpuOp, GpuTape};
use crate::nn::ops::{Dropout, Norm, NormedResidual, Residual};

impl GpuMatrix {
    /// Returns `dropout(self)`, plus `skipped` if there is one.
    fn dropped(&self, dropout: Dropout, skipped: Option<&GpuMatrix>, tape: &GpuTape) -> Result<GpuMatrix> {
        if skipped.is_none() && !dropout.is_active(&tape.batch) {
            return Ok(self.clone());
        }
        let sum = self.unwritten_like()?;
        self.launch("drop_and_add", (self, skipped, &sum, tape.dropout_arguments(dropout)))?;
        Ok(sum)
    }

    pub(super) fn plus(&self, other: &GpuMatrix, tape: &GpuTape) -> Result<GpuMatrix> {
        self.dropped(Dropout::NONE, Some(other), tape)
    }
}

impl GpuOp for Dropout {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        input.dropped(*self, None, tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        gradient.dropped(*self, None, tape)
    }
}

impl GpuOp for Residual {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        self.branch.forward_on_gpu(input.clone(), tape)?.dropped(self.dropout, Some(&input), tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let dropped = gradient.dropped(self.dropout, None, tape)?;
        self.branch.backward_on_gpu(dropped, tape)?.plus(&gradient, tape)
    }
}

impl Norm {
    /// Returns the norm of `skipped + dropout(branch)`, or of `branch` alone.
    fn of_sum(
        &self,
        branch: GpuMatrix,
        dropout: Dropout,
        skipped: Option<GpuMatrix>,
        tape: &mut GpuTape,
    ) -> Result<GpuMatrix> {
        let (gpu, GpuMatrix { rows, columns, .. }) = (tape.gpu, &branch);
        let summed = if skipped.is_some() { branch.unwritten_like()? } else { branch.clone() };
        let (moments, output) = (gpu.unwritten::<f32>(2 * rows)?, branch.unwritten_like()?);
        let bias = self.bias.as_ref().map(|bias| bias.values_on(gpu)).transpose()?;
        let inputs = (&branch, skipped, self.gain.values_on(gpu)?, bias, self.epsilon);
        let arguments = (rows, columns, inputs, &summed, &moments, &output, tape.dropout_arguments(dropout));
        gpu.launch("layer_norm", Grid::warps(*rows), arguments)?;
        tape.save((summed, moments));
        Ok(output)
    }

    /// Returns the gradients of the sum and of the branch.
    fn backward_of_sum(&self, gradient: GpuMatrix, dropout: Dropout, tape: &mut GpuTape) -> Result<[GpuMatrix; 2]> {
        let (gpu, (summed, moments)) = (tape.gpu, tape.restore::<(GpuMatrix, Buffer<f32>)>());
        let GpuMatrix { rows, columns, .. } = summed;
        let grad_bias = self.bias.as_ref().map(|bias| bias.gradient_on(gpu)).transpose()?.flatten();
        let arguments = (rows, columns, &summed, &moments, &gradient, self.gain.gradient_on(gpu)?, grad_bias);
        gpu.launch("norm_parameter_gradients", Grid::bands(rows, columns), arguments)?;
        let grad_sum = summed.unwritten_like()?;
        let grad_branch = dropout.is_active(&tape.batch).then(|| summed.unwritten_like()).transpose()?;
        let inputs = (summed, moments, self.gain.values_on(gpu)?, gradient);
        let arguments = (rows, columns, inputs, &grad_sum, &grad_branch, tape.dropout_arguments(dropout));
        gpu.launch("norm_backward", Grid::warps(rows), arguments)?;
        Ok([grad_sum.clone(), grad_branch.unwrap_or(grad_sum)])
    }
}

impl GpuOp for Norm {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        self.of_sum(input, Dropout::NONE, None, tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        self.backward_of_sum(gradient, Dropout::NONE, tape).map(|[grad_input, _]| grad_input)
    }
}

impl GpuOp for NormedResidual {
    fn forward_on_gpu(&self, input: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let branch = self.residual.branch.forward_on_gpu(input.clone(), tape)?;
        self.norm.of_sum(branch, self.residual.dropout, Some(input), tape)
    }

    fn backward_on_gpu(&self, gradient: GpuMatrix, tape: &mut GpuTape) -> Result<GpuMatrix> {
        let [grad_sum, grad_branch] = self.norm.backward_of_sum(gradient, self.residual.dropout, tape)?;
        self.residual.branch.backward_on_gpu(grad_branch, tape)?.plus(&grad_sum, tape)
    }
}
