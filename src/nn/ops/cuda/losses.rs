//! Cross-entropy and the CRF's loss.

use anyhow::Result;

use super::kernels::Grid;
use super::{Buffer, GpuOp, Pass, Rows, Span};
use crate::nn::Lattice;
use crate::nn::ops::{CrfLoss, CrossEntropy};

fn upload_targets(targets: &[u32], scores: &Rows) -> Result<Buffer<u32>> {
    assert!(targets.len() == scores.rows && targets.iter().all(|target| (*target as usize) < scores.columns));
    scores.gpu().upload(targets)
}

impl GpuOp for CrossEntropy {
    fn forward_on_gpu(&self, logits: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, Rows { rows, columns, .. }) = (pass.gpu, logits.clone());
        let (targets, losses) = (upload_targets(&self.0, &logits)?, Rows::unwritten(gpu, rows, 1)?);
        let kept = (logits, targets, gpu.unwritten::<f32>(rows)?);
        gpu.launch("cross_entropy", Grid::warps(rows), (rows, columns, &kept, &losses))?;
        pass.save(kept);
        Ok(losses)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let kept: (Rows, Buffer<u32>, Buffer<f32>) = pass.restore();
        let result = kept.0.alike()?;
        result.launch("cross_entropy_backward", (kept, gradient, &result))?;
        Ok(result)
    }
}

/// The kernels' `PATHS_PARAMETERS`, and then the forward algorithm's table and totals.
type Paths = (usize, usize, Buffer<u32>, Rows, Span<f32>, Buffer<f32>, Buffer<u32>, (Buffer<f32>, Buffer<f32>));

impl GpuOp for CrfLoss {
    fn forward_on_gpu(&self, scores: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, count, labels) = (pass.gpu, self.sentences.len(), scores.columns);
        let bounds = Vec::from_iter([0].into_iter().chain(self.sentences.iter().map(|words| words.end as u32)));
        let lattice = Lattice::new(&self.labels, None);
        let legal =
            Vec::from_iter((0..(labels + 1) * labels).map(|at| lattice.weight(at / labels, at % labels) as f32));
        let (transitions, targets) = (self.transitions.values_on(gpu)?, upload_targets(&self.targets, &scores)?);
        let tables = (gpu.unwritten(scores.rows * labels)?, gpu.unwritten(count)?);
        let paths: Paths =
            (count, labels, gpu.upload(&bounds)?, scores, transitions, gpu.upload(&legal)?, targets, tables);
        let losses = Rows::unwritten(gpu, count, 1)?;
        gpu.launch("crf", Grid::warps(count), (&paths, &losses))?;
        pass.save(paths);
        Ok(losses)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let (gpu, paths) = (pass.gpu, pass.restore::<Paths>());
        let result = paths.3.alike()?;
        let (room, to_transitions) =
            (gpu.unwritten::<f32>(result.rows * result.columns)?, self.transitions.gradient_on(gpu)?);
        gpu.launch("crf_backward", Grid::warps(gradient.rows), (paths, &gradient, room, &result, to_transitions))?;
        Ok(result)
    }
}
