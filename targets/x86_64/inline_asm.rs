//! Inline assembly.

use super::emit::Emitter;
use crate::ir::{InlineAsm, Value};
use crate::machine::Inst;
use crate::select::Selector;
use crate::{Error, Result};

pub(super) fn lower(_s: &mut Selector, _call: Value, _assembly: &InlineAsm) -> Result<()> {
    Err(Error::unsupported("inline assembly is not supported"))
}

pub(super) fn emit(_emitter: &mut Emitter, _inst: &Inst) -> Result<()> {
    Err(Error::unsupported("inline assembly is not supported"))
}
