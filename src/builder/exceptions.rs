//! Landing pads.

use super::{Builder, NO_VALUE};
use crate::Result;
use crate::ir::{self, Op, Pad, SymbolId, Type, Value};

/// One reason for an exception to stop at a landing pad. Types are the descriptions that the personality function
/// understands.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Clause {
    /// It has this type.
    Catch(SymbolId),
    /// It is any exception.
    CatchAll,
    /// It has none of these types, as with C++'s `throw(A, B)`. The pad's `i32` is then negative.
    Filter(Vec<SymbolId>),
}

/// Exceptions.
impl Builder<'_> {
    /// Opens a block that calls unwind to, and gives the exception and an `i32` that says which type matched.
    ///
    /// `catches` are the type descriptions that the personality function understands, and `None` catches everything.
    /// With `cleanup`, the block also runs when none matches.
    #[track_caller]
    pub fn landing_pad(
        &mut self,
        personality: SymbolId,
        catches: &[Option<SymbolId>],
        cleanup: bool,
    ) -> (Value, Value) {
        let clauses: Vec<_> = catches.iter().map(|caught| caught.map_or(Clause::CatchAll, Clause::Catch)).collect();
        self.landing_pad_with(personality, &clauses, cleanup)
    }

    /// Like [`landing_pad`](Self::landing_pad), with clauses of any kind. They are tried in order.
    #[track_caller]
    pub fn landing_pad_with(&mut self, personality: SymbolId, clauses: &[Clause], cleanup: bool) -> (Value, Value) {
        let clauses: Result<Vec<_>> = clauses.iter().map(|clause| self.numbered(clause)).collect();
        let both = clauses.and_then(|clauses| Ok((clauses, self.module.index(personality)?)));
        let Some((clauses, personality)) = self.accept("landing_pad", both) else { return (NO_VALUE, NO_VALUE) };
        let only = *self.function.personality.get_or_insert(personality) == personality;
        self.require("landing_pad", only, "all landing pads of a function have one personality");
        let pad = self.function.pads.push(Pad { cleanup, clauses });
        let results = self.make("landing_pad", &[], |at, _| {
            let pad = at.op(Op::LandingPad(pad), Type::VOID, &[]);
            [at.op(Op::Result(0), Type::PTR, &[pad]), at.op(Op::Result(1), Type::I32, &[pad])]
        });
        results.map_or([NO_VALUE; 2], |results| results.map(|result| self.tag.handle(result))).into()
    }

    fn numbered(&mut self, clause: &Clause) -> Result<ir::Clause> {
        Ok(match clause {
            Clause::Catch(caught) => ir::Clause::Catch(self.type_number(Some(*caught))?),
            Clause::CatchAll => ir::Clause::Catch(self.type_number(None)?),
            Clause::Filter(allowed) => {
                ir::Clause::Filter(allowed.iter().map(|&ty| self.type_number(Some(ty))).collect::<Result<_>>()?)
            }
        })
    }

    fn type_number(&mut self, ty: Option<SymbolId>) -> Result<u32> {
        Ok(self.function.type_number(ty.map(|ty| self.module.index(ty)).transpose()?))
    }

    /// The `i32` that a landing pad gives when this type matched.
    #[track_caller]
    pub fn selector(&mut self, caught: Option<SymbolId>) -> Value {
        let number = self.type_number(caught);
        let number = self.accept("selector", number).unwrap_or(0);
        self.int(Type::I32, number)
    }

    /// Goes on unwinding with the exception that a landing pad gave.
    #[track_caller]
    pub fn resume(&mut self, exception: Value) {
        self.are_values("resume", &[exception]);
        self.require("resume", self.type_of(exception) == Type::PTR, "an exception is a `ptr`");
        self.make("resume", &[exception], |at, operands| at.resume(operands[0]));
    }
}
