//! Declares ops' parameters under transformers' names.

use super::adapter::{DOWN, UP};
use super::ops::{AdaptedLinear, Chain, Linear, LowRank, Norm};
use super::{Config, Family, Init, Param, Params};

pub struct Layers<'a> {
    pub params: &'a mut Params,
    pub config: &'a Config,
}

impl Layers<'_> {
    fn random(&self) -> Init {
        Init::Normal(self.config.number("initializer_range", 0.02))
    }

    pub fn table(&mut self, name: &str, rows: usize) -> Param {
        self.params.declare(&format!("{name}.weight"), &[rows, self.config.hidden_size], self.random())
    }

    pub fn bias(&mut self, name: &str, size: usize) -> Param {
        self.params.declare(&format!("{name}.bias"), &[size], Init::Constant(0.0))
    }

    pub fn linear(&mut self, name: &str, inputs: usize, outputs: usize, biased: bool) -> Linear {
        self.stacked_linear(&[name.to_owned()], inputs, outputs, biased)
    }

    /// One product that gives the outputs of all `names`, side by side.
    pub fn stacked_linear(&mut self, names: &[String], inputs: usize, outputs: usize, biased: bool) -> Linear {
        let named = |suffix| names.iter().map(|name| format!("{name}.{suffix}")).collect::<Vec<_>>();
        Linear {
            weight: self.params.declare_linear(&named("weight"), &[outputs, inputs], self.random()),
            bias: biased.then(|| self.params.declare_stacked(&named("bias"), &[outputs], Init::Constant(0.0))),
        }
    }

    /// As [`Self::stacked_linear`], with an adapter of `rank` for each name. An adapter starts by adding nothing.
    pub fn adaptable(
        &mut self,
        names: &[String],
        [inputs, outputs]: [usize; 2],
        biased: bool,
        rank: Option<usize>,
    ) -> Chain {
        let base = self.stacked_linear(names, inputs, outputs, biased);
        let Some(rank) = rank else { return Chain::of(base) };
        let adapter = |name: &String| LowRank {
            down: self.params.declare(&format!("{name}{DOWN}"), &[rank, inputs], Init::for_inputs(inputs)),
            up: self.params.declare(&format!("{name}{UP}"), &[outputs, rank], Init::Constant(0.0)),
        };
        Chain::of(AdaptedLinear { base, adapters: names.iter().map(adapter).collect() })
    }

    pub fn norm(&mut self, name: &str) -> Norm {
        let config = self.config;
        let (biased, epsilon) = match config.family {
            Family::ModernBert => (config.flag("norm_bias", false), config.number("norm_eps", 1e-5)),
            _ => (true, config.number("layer_norm_eps", 1e-12)),
        };
        let gain = self.params.declare(&format!("{name}.weight"), &[config.hidden_size], Init::Constant(1.0));
        Norm { gain, bias: biased.then(|| self.bias(name, config.hidden_size)), epsilon }
    }
}
