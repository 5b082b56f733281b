//! The order checker. It knows nothing of the chains: it holds a moved access against each effect that it passes.
//!
//! That is quadratic where thousands of accesses each pass thousands of others. `--verify` pays for it. Otherwise a
//! function has an allowance, and once that is spent, a move is held against the nearest effects only.

use crate::analysis::{Aliasing, Effect};
use crate::ir::{Function, Origin, Value};
use crate::{Error, Options, Report, Result};

/// How many effects are looked at for any move, and how many more for all the moves of a function, by its size.
const NEAREST: usize = 8;
const LEAST_ALLOWANCE: usize = 1 << 15;
const ALLOWANCE_PER_INSTRUCTION: usize = 4;

pub(crate) struct Checker {
    is_strict: bool,
    allowance: usize,
    /// The first access that was refused its move, and what was in its way.
    complaint: Option<[Origin; 2]>,
    complaints: u64,
}

impl Checker {
    pub fn new(function: &Function, options: &Options) -> Checker {
        let by_size = LEAST_ALLOWANCE + ALLOWANCE_PER_INSTRUCTION * function.insts.len();
        let allowance = if options.verify { usize::MAX } else { by_size };
        Checker { is_strict: options.verify, allowance, complaint: None, complaints: 0 }
    }

    /// Whether an access may pass these effects, of which the nearest comes first.
    pub fn allows<'e>(
        &mut self,
        aliasing: &mut Aliasing,
        (origin, moved): (Origin, &Effect),
        passed: impl ExactSizeIterator<Item = (Origin, &'e Effect)>,
    ) -> bool {
        let further = passed.len().saturating_sub(NEAREST).min(self.allowance);
        self.allowance -= further;
        let obstacle = passed.take(NEAREST + further).find(|(_, other)| aliasing.conflict(moved, other));
        self.complaint = self.complaint.or(obstacle.map(|(other, _)| [origin, other]));
        self.complaints += u64::from(obstacle.is_some());
        obstacle.is_none()
    }

    /// Whether `effects[from]` may go to just before `effects[to]`, which is later.
    pub fn allows_sinking(
        &mut self,
        function: &Function,
        aliasing: &mut Aliasing,
        effects: &[(Value, Effect)],
        (from, to): (usize, usize),
    ) -> bool {
        let mut way = effects[from..to.max(from + 1)].iter().map(|(value, effect)| (function[*value].origin, effect));
        way.next().is_some_and(|moved| self.allows(aliasing, moved, way))
    }

    /// A refused move was not made, so the function is right. Under `--verify` it is an error to have asked.
    pub fn finish(self, report: &mut Report) -> Result<()> {
        report.order_complaints += self.complaints;
        if self.allowance == 0 {
            *report.spent_budgets.entry("checking the order of accesses").or_default() += 1;
        }
        if !self.is_strict {
            return Ok(());
        }
        let Some([moved, other]) = self.complaint else { return Ok(()) };
        Err(Error::internal(format!("an access was to pass line {}, which may alias it", other.line)).at(moved))
    }
}

#[cfg(all(test, feature = "reader"))]
mod tests {
    use super::*;
    use crate::analysis::Verdicts;
    use crate::ir::Module;

    #[test]
    fn a_far_obstacle_is_seen() {
        let near = "store i8 0, ptr %q\n".repeat(2000);
        let far = "store i8 1, ptr %p";
        let text = format!("define i8 @f(ptr noalias %p, ptr %q) {{\n%x = load i8, ptr %p\n{near}{far}\nret i8 %x\n}}");
        let module = Module::parse(text).unwrap();
        let function = &module.functions[0];
        let mut verdicts = Verdicts::default();
        let aliasing = &mut Aliasing::new(&module, &mut verdicts, function);
        let insts = function.blocks[Function::ENTRY].insts.iter();
        let effects: Vec<_> = insts.filter_map(|&value| Some((value, aliasing.effect(function, value)?))).collect();
        for verify in [false, true] {
            let mut checker = Checker::new(function, &Options::new().verify(verify));
            assert!(checker.allows_sinking(function, aliasing, &effects, (0, 2001)));
            assert!(!checker.allows_sinking(function, aliasing, &effects, (0, 2002)));
            assert_eq!(checker.complaints, 1);
            assert_eq!(
                checker.finish(&mut Report::default()).is_err_and(|error| error.to_string().contains("line 2003")),
                verify
            );
        }
    }
}
