//! Sums values across ranks on CPUs, through MPI.

use std::mem::ManuallyDrop;

use anyhow::{Context, Result, ensure};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::traits::{Communicator, CommunicatorCollectives};

use crate::job::Shard;

/// The library sums into another buffer, which need not be as large as the model.
const VALUES_AT_ONCE: usize = 1 << 22;

/// The MPI universe. Dropping it waits for all ranks, so a rank that has failed must not drop it.
pub struct World(ManuallyDrop<Universe>);

impl World {
    pub fn join(own: Shard) -> Result<World> {
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized).context("MPI is in use")?;
        let world = World(ManuallyDrop::new(universe));
        ensure!(threading >= Threading::Serialized, "this MPI library takes calls from one thread only; use Open MPI");
        let found = world.0.world().size();
        ensure!(
            found as u32 == own.count,
            "MPI sees {found} of the {} ranks; start them with mpirun, or with srun --mpi=pmix",
            own.count
        );
        Ok(world)
    }

    /// Sums `values` over all ranks, in place. On an error, MPI itself ends all ranks.
    pub fn sum(&self, values: &mut [f32]) -> Result<()> {
        let mut own = Vec::new();
        for chunk in values.chunks_mut(VALUES_AT_ONCE) {
            chunk.clone_into(&mut own);
            self.0.world().all_reduce_into(&own[..], chunk, SystemOperation::sum());
        }
        Ok(())
    }

    pub fn leave(self) -> Result<()> {
        drop(ManuallyDrop::into_inner(self.0));
        Ok(())
    }
}
