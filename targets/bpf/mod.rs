//! BPF.

use crate::ir::Function;
use crate::target::{Features, Target};
use crate::{Options, Result};

pub(crate) struct Bpf {
    big_endian: bool,
}

impl Bpf {
    pub fn new(big_endian: bool) -> Bpf {
        Bpf { big_endian }
    }
}

impl Target for Bpf {
    fn big_endian(&self) -> bool {
        self.big_endian
    }

    fn features(&self, _options: &Options, _function: &Function) -> Result<Features> {
        Ok(Features::default())
    }
}

impl crate::prepare::legalize::Legality for Bpf {}
impl crate::prepare::Tuning for Bpf {}
impl crate::combine::Policy for Bpf {}
impl crate::output::Format for Bpf {}
