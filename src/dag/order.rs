//! The order checker. It knows nothing of the chains: it holds a moved access against each effect that it passes.

use super::{Aliasing, Effect};
use crate::ir::{Function, Value};
use crate::{Error, Options, Result};

/// How many of the effects that one move passes are looked at, so that checking stays linear.
const WINDOW: usize = 32;
const VERIFYING_WINDOW: usize = 1024;

/// Whether `effects[from]` may go to just before `effects[to]`, which is later. Under `--verify`, no is an error.
pub(crate) fn allows_sinking(
    function: &Function,
    aliasing: &mut Aliasing,
    options: &Options,
    effects: &[(Value, Effect)],
    (from, to): (usize, usize),
) -> Result<bool> {
    let (moved, effect) = &effects[from];
    let mut passed =
        effects[from + 1..to.max(from + 1)].iter().take(if options.verify { VERIFYING_WINDOW } else { WINDOW });
    match passed.find(|(_, other)| aliasing.conflict(effect, other)) {
        Some((other, _)) if options.verify => {
            let message = format!("an access was moved past line {}, which may alias it", function[*other].origin.line);
            Err(Error::internal(message).at(function[*moved].origin))
        }
        complaint => Ok(complaint.is_none()),
    }
}
