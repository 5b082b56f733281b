//! Functions that a module calls and does not define: intrinsics, and a little of the C and compiler runtimes.

use super::Machine;
use crate::ir::eval::{self, Bits, to_word};
use crate::ir::{Intrinsic, Op, Param, Type};
use crate::{Error, Result};

/// A name here may end in `f` or `l`, or in `f128`.
#[rustfmt::skip]
const MATH: &[(&str, Op)] = &[
    ("fmod", Op::FRem), ("sqrt", Op::Sqrt), ("fma", Op::Fma), ("fmin", Op::MinNum), ("fmax", Op::MaxNum),
    ("floor", Op::Floor), ("ceil", Op::Ceil), ("trunc", Op::RoundToZero), ("roundeven", Op::RoundEven),
    ("round", Op::RoundAway), ("rint", Op::Rint), ("nearbyint", Op::Rint),
];

/// How the names of the compiler runtime start, after two underscores.
#[rustfmt::skip]
const ARITHMETIC: &[(&str, Op)] = &[
    ("udivti3", Op::UDiv), ("divti3", Op::SDiv), ("umodti3", Op::URem), ("modti3", Op::SRem), ("multi3", Op::Mul),
    ("addtf3", Op::FAdd), ("subtf3", Op::FSub), ("multf3", Op::FMul), ("divtf3", Op::FDiv), ("extend", Op::FpExt),
    ("trunc", Op::FpTrunc), ("fixuns", Op::FpToUiSat), ("fix", Op::FpToSiSat), ("floatun", Op::UiToFp),
    ("float", Op::SiToFp),
];

pub(super) fn intrinsic(called: Intrinsic, name: &str, args: &[(Type, &[u8])], results: &[Param]) -> Result<Vec<Bits>> {
    let answer = |word| Some(results.iter().map(|param| eval::from_word(param.ty, word)).collect());
    let computed = match called {
        // Nothing is known, which is always an allowed answer.
        Intrinsic::IsConstant => answer(0),
        Intrinsic::Objectsize => answer(args.get(1).map_or(0, |(_, wants_least)| to_word(wants_least)).wrapping_sub(1)),
        Intrinsic::Reduce(op) => reduction(op, args),
        Intrinsic::Trap | Intrinsic::Debugtrap => return Err(stopped_by(name)),
        Intrinsic::Ubsantrap => return Err(trapped(args.first().map_or(0, |(_, code)| to_word(code)) as u8)),
        _ => None,
    };
    computed.ok_or_else(|| missing(name))
}

fn stopped_by(name: &str) -> Error {
    Error::invalid(format!("the program called `{name}`"))
}

pub(super) fn trapped(code: u8) -> Error {
    Error::invalid(format!("the program trapped with code {code}"))
}

fn missing(name: &str) -> Error {
    Error::unsupported(format!("the interpreter has no `{name}`"))
}

impl Machine {
    pub(super) fn library(&mut self, name: &str, args: &[(Type, &[u8])], results: &[Param]) -> Result<Vec<Bits>> {
        let word = |index: usize| args.get(index).map_or(0, |(_, bits)| to_word(bits));
        let memory = &mut self.memory;
        let result = match name {
            "memcpy" => memory.copy_apart(word(0), word(1), word(2)).map(|()| word(0))?,
            "memmove" => memory.copy(word(0), word(1), word(2)).map(|()| word(0))?,
            "memset" => memory.bytes_mut(word(0), word(2)).map(|bytes| bytes.fill(word(1) as u8)).map(|()| word(0))?,
            "memcmp" | "bcmp" => memory.read(word(0), word(2))?.cmp(memory.read(word(1), word(2))?) as u64,
            "malloc" => memory.allocate(word(0), 4)?,
            "calloc" => {
                let size = word(0).saturating_mul(word(1));
                let address = memory.allocate(size, 4)?;
                memory.bytes_mut(address, size)?.fill(0);
                address
            }
            "free" if word(0) == 0 => 0,
            "free" => memory.free(word(0)).map(|_| 0)?,
            "abort" => return Err(stopped_by(name)),
            _ => return arithmetic(name, args, results).ok_or_else(|| missing(name)),
        };
        Ok(results.iter().map(|param| eval::from_word(param.ty, result)).collect())
    }
}

/// Lanes are taken in order, after the first operand if that is a scalar.
fn reduction(op: Op, args: &[(Type, &[u8])]) -> Option<Vec<Bits>> {
    let ty = args.first()?.0.lane();
    let mut lanes = args.iter().flat_map(|(_, bits)| bits.chunks(eval::size(ty)));
    let first = Bits::from_slice(lanes.next()?);
    Some(vec![lanes.try_fold(first, |sum, lane| eval::value(op, ty, &[(ty, &sum), (ty, lane)], &[], false))?])
}

fn arithmetic(name: &str, args: &[(Type, &[u8])], results: &[Param]) -> Option<Vec<Bits>> {
    let &(_, op) = match name.strip_prefix("__") {
        Some(name) => ARITHMETIC.iter().find(|(start, _)| name.starts_with(start)),
        None => MATH.iter().find(|(stem, _)| matches!(name.strip_prefix(stem), Some("" | "f" | "l" | "f128"))),
    }?;
    // A 128-bit integer is passed as two words, the low one first.
    let joined: Vec<(Type, Vec<u8>)> = if args.len() > 1 && args.iter().all(|(ty, _)| *ty == Type::I64) {
        args.chunks_exact(2).map(|pair| (Type::I128, [pair[0].1, pair[1].1].concat())).collect()
    } else {
        args.iter().map(|&(ty, bits)| (ty, bits.to_vec())).collect()
    };
    let ty = if results.len() == 2 { Type::I128 } else { results.first()?.ty };
    let from = joined.first()?.0;
    let takes_float = !op.may_trap() && !matches!(op, Op::Mul | Op::UiToFp | Op::SiToFp);
    let gives_float = !op.may_trap() && !matches!(op, Op::Mul | Op::FpToUiSat | Op::FpToSiSat);
    if from.is_float() != takes_float || ty.is_float() != gives_float {
        return None;
    }
    let args: Vec<_> = joined.iter().map(|(ty, bits)| (*ty, &bits[..])).collect();
    let result = eval::value(op, ty, &args, &[], false)?;
    Some(result.chunks(result.len() / results.len()).map(Bits::from_slice).collect())
}
