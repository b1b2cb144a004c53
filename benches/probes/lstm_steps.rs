//! Our side of `benches/lstm.py`: `lstm_steps CELLS PROJECTION LENGTH...`.
//!
//! For each line of standard input it takes sequences of those lengths through two projected layers, forward and
//! backward, and prints the seconds that it took.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use stackmill::internals::nn::ops::{Chain, LookUp, Lstm};
use stackmill::internals::nn::{Batch, Init, Params, Runtime};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let numbers = std::env::args().skip(1).map(|number| number.parse()).collect::<Result<Vec<usize>, _>>()?;
    let &[cells, size, ref lengths @ ..] = &numbers[..] else { bail!("give CELLS PROJECTION LENGTH...") };
    let (mut params, mut batch) = (Params::default(), Batch::for_training(Runtime::default()));
    for length in lengths {
        batch.push(&vec![0; *length], *length, 0);
    }
    let table = params.declare("inputs", &[batch.len(), size], Init::Normal(1.0));
    let inputs = Chain::of(LookUp { table, indices: (0..batch.len() as u32).collect() });
    let layers = ["0", "1"].map(|name| Lstm::declare(name, size, cells, Some(size), false, &mut params));
    let (chain, batch) = (layers.into_iter().fold(inputs, Chain::then), Arc::new(batch));
    params.initialize(1);
    params.allocate_gradients();
    for _ in std::io::stdin().lines() {
        let clock = Instant::now();
        rayon::scope(|_| chain.learn(&batch))?;
        println!("{}", clock.elapsed().as_secs_f64());
    }
    Ok(())
}
