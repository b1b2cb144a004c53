//! Norms, dropout and residual branches.

use anyhow::Result;

use super::kernels::Grid;
use super::{Buffer, GpuOp, Pass, Rows};
use crate::nn::ops::{Dropout, Norm, NormedResidual, Residual};

impl Rows {
    /// `dropout(self)`, plus `skipped` if there is one.
    fn dropped(&self, dropout: Dropout, skipped: Option<&Rows>, pass: &Pass) -> Result<Rows> {
        if skipped.is_none() && !dropout.is_active(&pass.batch) {
            return Ok(self.clone());
        }
        let sum = self.alike()?;
        self.launch("drop_and_add", (self, skipped, &sum, pass.masks(dropout)))?;
        Ok(sum)
    }

    pub(super) fn plus(&self, other: &Rows, pass: &Pass) -> Result<Rows> {
        self.dropped(Dropout::NONE, Some(other), pass)
    }
}

impl GpuOp for Dropout {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        input.dropped(*self, None, pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        gradient.dropped(*self, None, pass)
    }
}

impl GpuOp for Residual {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        self.branch.forward_on_gpu(input.clone(), pass)?.dropped(self.dropout, Some(&input), pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let dropped = gradient.dropped(self.dropout, None, pass)?;
        self.branch.backward_on_gpu(dropped, pass)?.plus(&gradient, pass)
    }
}

impl Norm {
    /// Of `skipped + dropout(branch)`, or of `branch` alone.
    fn of_sum(&self, branch: Rows, dropout: Dropout, skipped: Option<Rows>, pass: &mut Pass) -> Result<Rows> {
        let (gpu, Rows { rows, columns, .. }) = (pass.gpu, &branch);
        let summed = if skipped.is_some() { branch.alike()? } else { branch.clone() };
        let (moments, output) = (gpu.unwritten::<f32>(2 * rows)?, branch.alike()?);
        let bias = self.bias.as_ref().map(|bias| bias.values_on(gpu)).transpose()?;
        let inputs = (&branch, skipped, self.gain.values_on(gpu)?, bias, self.epsilon);
        let arguments = (rows, columns, inputs, &summed, &moments, &output, pass.masks(dropout));
        gpu.launch("layer_norm", Grid::warps(*rows), arguments)?;
        pass.save((summed, moments));
        Ok(output)
    }

    /// Gives the gradients of the sum and of the branch.
    fn backward_of_sum(&self, gradient: Rows, dropout: Dropout, pass: &mut Pass) -> Result<[Rows; 2]> {
        let (gpu, (summed, moments)) = (pass.gpu, pass.restore::<(Rows, Buffer<f32>)>());
        let Rows { rows, columns, .. } = summed;
        let to_bias = self.bias.as_ref().map(|bias| bias.gradient_on(gpu)).transpose()?.flatten();
        let arguments = (rows, columns, &summed, &moments, &gradient, self.gain.gradient_on(gpu)?, to_bias);
        gpu.launch("norm_parameter_gradients", Grid::bands(rows, columns), arguments)?;
        let to_sum = summed.alike()?;
        let to_branch = dropout.is_active(&pass.batch).then(|| summed.alike()).transpose()?;
        let inputs = (summed, moments, self.gain.values_on(gpu)?, gradient);
        let arguments = (rows, columns, inputs, &to_sum, &to_branch, pass.masks(dropout));
        gpu.launch("norm_backward", Grid::warps(rows), arguments)?;
        Ok([to_sum.clone(), to_branch.unwrap_or(to_sum)])
    }
}

impl GpuOp for Norm {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        self.of_sum(input, Dropout::NONE, None, pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        self.backward_of_sum(gradient, Dropout::NONE, pass).map(|[to_input, _]| to_input)
    }
}

impl GpuOp for NormedResidual {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        let branch = self.residual.branch.forward_on_gpu(input.clone(), pass)?;
        self.norm.of_sum(branch, self.residual.dropout, Some(input), pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let [to_sum, to_branch] = self.norm.backward_of_sum(gradient, self.residual.dropout, pass)?;
        self.residual.branch.backward_on_gpu(to_branch, pass)?.plus(&to_sum, pass)
    }
}
