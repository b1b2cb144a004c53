//! The fused attention, and rotary positions.

use anyhow::Result;

use super::kernels::{Arguments, Grid};
use super::{Buffer, GpuOp, Pass, Rows, plain_attention};
use crate::nn::Batch;
use crate::nn::ops::{Attention, Rotary};

/// As in `attention.cu`.
const TILE: usize = 64;
const TILE_THREADS: usize = 128;
/// The largest head that each set of kernels takes. A larger one gets the plain attention.
const KERNELS: [(usize, [&str; 3]); 2] = [
    (32, ["attend_32", "to_queries_32", "to_keys_and_values_32"]),
    (64, ["attend_64", "to_queries_64", "to_keys_and_values_64"]),
];

/// For each tile of each sequence: the sequence's start and length, and the tile's first piece in it.
pub fn tiles(batch: &Batch) -> Vec<u32> {
    let tiles = batch
        .sequences()
        .flat_map(|pieces| (0..pieces.len()).step_by(TILE).flat_map(move |first| [pieces.start, pieces.len(), first]));
    tiles.map(|number| number as u32).collect()
}

impl Attention {
    /// As a number that the kernels can add to a position.
    pub(super) fn bounded_reach(&self) -> usize {
        self.reach.unwrap_or(usize::MAX).min(1 << 28)
    }

    fn fused_kernels(&self, width: usize, batch: &Batch) -> Option<[&'static str; 3]> {
        let fitting = KERNELS.iter().find(|(largest, _)| width / self.heads <= *largest);
        fitting.filter(|_| !batch.plain_attention).map(|(_, names)| *names)
    }

    fn launch(&self, kernel: &'static str, width: usize, pass: &Pass, arguments: impl Arguments) -> Result<()> {
        let grid = Grid { blocks: (pass.tiles.len / 3, self.heads), threads: TILE_THREADS };
        let stretch = (&pass.tiles, width / self.heads, self.bounded_reach(), pass.masks(self.dropout));
        pass.gpu.launch(kernel, grid, (stretch, arguments))
    }
}

impl GpuOp for Attention {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        assert_eq!(input.rows, pass.batch.len(), "attention takes a row for each piece");
        let width = input.columns / 3;
        let Some([attend, ..]) = self.fused_kernels(width, &pass.batch) else {
            return plain_attention::forward(self, input, pass);
        };
        let output = Rows::unwritten(pass.gpu, input.rows, width)?;
        let kept = (input, output.clone(), pass.gpu.unwritten::<f32>(output.rows * self.heads)?);
        self.launch(attend, width, pass, &kept)?;
        pass.save(kept);
        Ok(output)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        let width = gradient.columns;
        let Some([_, to_queries, to_keys_and_values]) = self.fused_kernels(width, &pass.batch) else {
            return plain_attention::backward(self, gradient, pass);
        };
        let (input, output, log_totals): (Rows, Rows, Buffer<f32>) = pass.restore();
        let (alongs, result) = (pass.gpu.unwritten::<f32>(log_totals.len)?, input.alike()?);
        self.launch(to_queries, width, pass, (&input, output, &log_totals, &gradient, &alongs, &result))?;
        self.launch(to_keys_and_values, width, pass, (input, log_totals, gradient, alongs, &result))?;
        Ok(result)
    }
}

impl Rotary {
    fn turn_on_gpu(&self, rows: Rows, direction: f32, pass: &Pass) -> Result<Rows> {
        assert!(pass.batch.sequences().all(|pieces| pieces.len() <= self.table.rows));
        if self.table_on_gpu.get().is_none() {
            drop(self.table_on_gpu.set(pass.gpu.upload(&self.table.data)?));
        }
        let (table, turned) = ((self.table_on_gpu.get(), &pass.positions, self.table.columns), rows.alike()?);
        pass.gpu.launch(
            "rotary",
            Grid::warps(rows.rows),
            (rows.rows, rows.columns / 6, &rows, table, direction, &turned),
        )?;
        Ok(turned)
    }
}

impl GpuOp for Rotary {
    fn forward_on_gpu(&self, input: Rows, pass: &mut Pass) -> Result<Rows> {
        self.turn_on_gpu(input, 1.0, pass)
    }

    fn backward_on_gpu(&self, gradient: Rows, pass: &mut Pass) -> Result<Rows> {
        self.turn_on_gpu(gradient, -1.0, pass)
    }
}
