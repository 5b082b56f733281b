//! The intrinsics that belong to no one target, each described once.
//!
//! A name is looked up where it enters, in the reader or the builder. From then on code matches on [`Intrinsic`], and a
//! call keeps its name only to be printed. A target's own intrinsics are [`Intrinsic::Other`] here, and the target has
//! a table of them.

use self::Intrinsic as I;
use super::constrained::{Constrained, comparison, exact, function, integer, rounding, scaling};
use super::{Op, Signature, Type};
use crate::{Error, Result};

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct IntrinsicTraits: u8 {
        /// It would mean something else in another function's frame, so its caller is not inlined.
        const TIED_TO_FRAME = 1;
        /// The legalizer expands it, in the same way for every target.
        const PORTABLE = 2;
        /// The reader leaves no call of it.
        const READ = 4;
    }
}

/// Makes the enum and its table from entries of the form `Variant(fields) [TRAIT] : "prototype" in "prefix" = names;`.
/// Only the variant and the names are required. Each name is followed by the values of the fields.
macro_rules! intrinsics {
    ($(
        $(#[$doc:meta])*
        $variant:ident $(($($field:ty),*))? $([$traits:ident])? $(: $prototype:literal)? $(in $prefix:literal)?
            = $($name:literal $(($($value:expr),*))?)|+;
    )*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub(crate) enum Intrinsic {
            $($(#[$doc])* $variant $(($($field),*))?,)*
            /// Any other name. Unless the target has it, a call that is still there at selection is refused.
            Other,
        }

        /// Each prefix, with the names that follow it.
        const TABLE: &[(&str, &[(&str, Intrinsic)])] = {
            use Op::*;
            &[$((concat!($($prefix)?), &[$(($name, Intrinsic::$variant $(($($value),*))?)),+])),*]
        };

        impl Intrinsic {
            pub fn is(self, wanted: IntrinsicTraits) -> bool {
                wanted.intersects(match self {
                    $(Intrinsic::$variant { .. } => IntrinsicTraits::empty() $(| IntrinsicTraits::$traits)?,)*
                    Intrinsic::Other => IntrinsicTraits::empty(),
                })
            }

            /// See [`check_prototype`]. An intrinsic that has none is checked by the code that lowers it.
            pub fn prototype(self) -> Option<&'static str> {
                match self {
                    $(Intrinsic::$variant { .. } => [$($prototype)?].first().copied(),)*
                    Intrinsic::Other => None,
                }
            }
        }
    };
}

// Where one value has several names, the first is printed. Names under `chainsel.` are our own, for what LLVM has no
// spelling of.
intrinsics! {
    // The reader turns these into operations, or into nothing.

    /// The operation, on this many of the arguments. A flag may follow them.
    Operation(Op, usize) [READ] = "fshl"(FShl, 3) | "fshr"(FShr, 3) | "ctpop"(Ctpop, 1) | "ctlz"(Ctlz, 1)
        | "cttz"(Cttz, 1) | "bswap"(Bswap, 1) | "bitreverse"(BitReverse, 1) | "abs"(Abs, 1)
        | "smin"(SMin, 2) | "smax"(SMax, 2) | "umin"(UMin, 2) | "umax"(UMax, 2)
        | "uadd.sat"(UAddSat, 2) | "sadd.sat"(SAddSat, 2) | "usub.sat"(USubSat, 2) | "ssub.sat"(SSubSat, 2)
        | "ushl.sat"(UShlSat, 2) | "sshl.sat"(SShlSat, 2)
        | "fabs"(FAbs, 1) | "copysign"(CopySign, 2) | "sqrt"(Sqrt, 1) | "fma"(Fma, 3) | "fmuladd"(FMulAdd, 3)
        | "minnum"(MinNum, 2) | "maxnum"(MaxNum, 2) | "minimum"(Minimum, 2) | "maximum"(Maximum, 2)
        | "floor"(Floor, 1) | "ceil"(Ceil, 1) | "trunc"(RoundToZero, 1) | "roundeven"(RoundEven, 1)
        | "round"(RoundAway, 1) | "rint"(Rint, 1) | "fptosi.sat"(FpToSiSat, 1) | "fptoui.sat"(FpToUiSat, 1)
        | "stacksave"(StackSave, 0) | "stackrestore"(StackRestore, 1)
        | "chainsel.umulhi"(UMulHi, 2) | "chainsel.smulhi"(SMulHi, 2)
        | "chainsel.opaque"(Opaque, 1) | "arithmetic.fence"(Opaque, 1) | "chainsel.keep"(Keep, 1);
    /// The operation that tells whether there is an overflow, and the one that gives the result.
    WithOverflow(Op, Op) [READ] = "uadd.with.overflow"(UAddO, Add) | "sadd.with.overflow"(SAddO, Add)
        | "usub.with.overflow"(USubO, Sub) | "ssub.with.overflow"(SSubO, Sub)
        | "umul.with.overflow"(UMulO, Mul) | "smul.with.overflow"(SMulO, Mul);
    /// -1, 0 or 1, by this "less than".
    ThreeWay(Op) [READ] = "scmp"(Slt) | "ucmp"(Ult);
    Ptrmask [READ] = "ptrmask";
    Memcpy [READ] = "memcpy";  MemcpyInline [READ] = "memcpy.inline";  Memmove [READ] = "memmove";
    Memset [READ] = "memset";  MemsetInline [READ] = "memset.inline";
    MaskedLoad [READ] = "masked.load";  MaskedStore [READ] = "masked.store";
    LifetimeStart [READ] = "lifetime.start";  LifetimeEnd [READ] = "lifetime.end";
    /// An access that no pass may reshape. Its address goes through a type, which only the reader can walk.
    PinnedLoad [READ] = "bpf.getelementptr.and.load";  PinnedStore [READ] = "bpf.getelementptr.and.store";
    ReadRegister [READ] = "read_register" | "read_volatile_register";
    EhTypeidFor [READ] = "eh.typeid.for";
    Expect [READ] = "expect" | "expect.with.probability";
    True [READ] = "allow.runtime.check" | "allow.ubsan.check" | "experimental.widenable.condition";
    FirstArgument [READ] = "threadlocal.address" | "annotation" | "ptr.annotation" | "launder.invariant.group"
        | "strip.invariant.group" | "ssa.copy";
    /// Tells whether its first argument is the address of the variable that it describes.
    Debug(bool) [READ] in "dbg." = "declare"(true) | "addr"(true) | "assign"(false) | "value"(false) | "label"(false);
    /// Code is right without these.
    Assume [READ] = "assume";
    Fact [READ] = "experimental.noalias.scope.decl" | "invariant.end" | "invariant.start";
    NoEffect [READ] = "donothing" | "sideeffect";
    ForTools [READ] = "codeview.annotation" | "fake.use" | "pseudoprobe" | "var.annotation";

    // Questions to the compiler, which are answered once nothing more will be inlined.

    IsConstant = "is.constant";  Objectsize = "objectsize";

    // The C library's mathematics. A target's legality table names the function for each type.

    Sin = "sin";  Cos = "cos";  Tan = "tan";  Asin = "asin";  Acos = "acos";  Atan = "atan";  Atan2 = "atan2";
    Sinh = "sinh";  Cosh = "cosh";  Tanh = "tanh";  Sincos = "sincos";  Exp = "exp";  Exp2 = "exp2";  Exp10 = "exp10";
    Log = "log";  Log2 = "log2";  Log10 = "log10";  Pow = "pow";  Powi = "powi";  Ldexp = "ldexp";  Frexp = "frexp";
    Modf = "modf";  Lround = "lround";  Llround = "llround";  Lrint = "lrint";  Llrint = "llrint";
    /// It is `rint`, except where the flags are watched: it is never inexact.
    Nearbyint = "nearbyint";

    // The legalizer expands these.

    Constrained(&'static Constrained) [PORTABLE] in "experimental.constrained." =
        "fadd"(&rounding(FAdd)) | "fsub"(&rounding(FSub)) | "fmul"(&rounding(FMul)) | "fdiv"(&rounding(FDiv))
        | "frem"(&rounding(FRem)) | "sqrt"(&rounding(Sqrt)) | "fma"(&rounding(Fma)) | "fmuladd"(&rounding(FMulAdd))
        | "fpext"(&exact(FpExt)) | "fptrunc"(&rounding(FpTrunc)) | "rint"(&rounding(Rint))
        | "sitofp"(&rounding(SiToFp)) | "uitofp"(&rounding(UiToFp))
        | "fptosi"(&exact(FpToSi)) | "fptoui"(&exact(FpToUi))
        | "fcmp"(&comparison(false)) | "fcmps"(&comparison(true))
        | "minnum"(&exact(MinNum)) | "maxnum"(&exact(MaxNum)) | "minimum"(&exact(Minimum)) | "maximum"(&exact(Maximum))
        | "floor"(&exact(Floor)) | "ceil"(&exact(Ceil)) | "trunc"(&exact(RoundToZero))
        | "round"(&exact(RoundAway)) | "roundeven"(&exact(RoundEven))
        | "lrint"(&integer(I::Lrint, true)) | "lround"(&integer(I::Lround, false))
        | "llrint"(&integer(I::Llrint, true)) | "llround"(&integer(I::Llround, false))
        | "powi"(&scaling(I::Powi)) | "ldexp"(&scaling(I::Ldexp))
        | "pow"(&function(I::Pow, 2)) | "atan2"(&function(I::Atan2, 2)) | "nearbyint"(&function(I::Nearbyint, 1))
        | "sin"(&function(I::Sin, 1)) | "cos"(&function(I::Cos, 1)) | "tan"(&function(I::Tan, 1))
        | "asin"(&function(I::Asin, 1)) | "acos"(&function(I::Acos, 1)) | "atan"(&function(I::Atan, 1))
        | "sinh"(&function(I::Sinh, 1)) | "cosh"(&function(I::Cosh, 1)) | "tanh"(&function(I::Tanh, 1))
        | "exp"(&function(I::Exp, 1)) | "exp2"(&function(I::Exp2, 1))
        | "log"(&function(I::Log, 1)) | "log2"(&function(I::Log2, 1)) | "log10"(&function(I::Log10, 1));
    /// The operation on integers that it resembles, and whether it saturates.
    FixedPoint(Op, bool) [PORTABLE] = "smul.fix"(SMulHi, false) | "smul.fix.sat"(SMulHi, true)
        | "umul.fix"(UMulHi, false) | "umul.fix.sat"(UMulHi, true)
        | "sdiv.fix"(SDiv, false) | "sdiv.fix.sat"(SDiv, true)
        | "udiv.fix"(UDiv, false) | "udiv.fix.sat"(UDiv, true);
    /// The operation, but a NaN counts as missing.
    ExtremeNumber(Op) [PORTABLE] = "minimumnum"(Minimum) | "maximumnum"(Maximum);
    IsFpclass [PORTABLE] = "is.fpclass";  Canonicalize [PORTABLE] = "canonicalize";
    ConvertToFp16 [PORTABLE] = "convert.to.fp16";  ConvertFromFp16 [PORTABLE] = "convert.from.fp16";
    LoadRelative [PORTABLE] = "load.relative";
    /// Element by element, what this function of the C library does.
    ElementAtomic(&'static str) [PORTABLE] = "memcpy.element.unordered.atomic"("memcpy")
        | "memmove.element.unordered.atomic"("memmove") | "memset.element.unordered.atomic"("memset");
    MaskedGather [PORTABLE] = "masked.gather";  MaskedExpandload [PORTABLE] = "masked.expandload";
    MaskedScatter [PORTABLE] = "masked.scatter";  MaskedCompressstore [PORTABLE] = "masked.compressstore";
    /// Folds the lanes with this operation. A sum or product of floats starts from a value of its own.
    Reduce(Op) [PORTABLE] in "vector.reduce." = "add"(Add) | "mul"(Mul) | "and"(And) | "or"(Or) | "xor"(Xor)
        | "smin"(SMin) | "smax"(SMax) | "umin"(UMin) | "umax"(UMax) | "fadd"(FAdd) | "fmul"(FMul)
        | "fmin"(MinNum) | "fmax"(MaxNum) | "fminimum"(Minimum) | "fmaximum"(Maximum);
    PartialReduceAdd [PORTABLE] = "vector.partial.reduce.add";
    Reverse [PORTABLE] = "vector.reverse";  Extract [PORTABLE] = "vector.extract";  Insert [PORTABLE] = "vector.insert";
    Splice [PORTABLE] = "vector.splice" | "vector.splice.left";  SpliceRight [PORTABLE] = "vector.splice.right";
    Interleave [PORTABLE] = "vector.interleave2";  Deinterleave [PORTABLE] = "vector.deinterleave2";
    Stepvector [PORTABLE] = "stepvector";  ActiveLaneMask [PORTABLE] = "get.active.lane.mask";
    CttzElts [PORTABLE] = "experimental.cttz.elts";
    ExtractLastActive [PORTABLE] = "experimental.vector.extract.last.active";

    // The collector's passes take these out.

    Statepoint [TIED_TO_FRAME] = "experimental.gc.statepoint";
    GcResult = "experimental.gc.result";  GcRelocate = "experimental.gc.relocate";
    /// Gives a landing pad's exception and selector from its token. LLVM has no way to have both.
    GcException = "chainsel.exception";
    GcBase [TIED_TO_FRAME] = "experimental.gc.get.pointer.base";
    GcOffset [TIED_TO_FRAME] = "experimental.gc.get.pointer.offset";
    Deoptimize [TIED_TO_FRAME] = "experimental.deoptimize";

    // Each target lowers these in its own way, or refuses them.

    Trap: "() -> ()" = "trap";  Debugtrap: "() -> ()" = "debugtrap";  Ubsantrap: "(i8) -> ()" = "ubsantrap";
    VaStart: "(ptr) -> ()" = "va_start";  VaEnd: "(ptr) -> ()" = "va_end";  VaCopy: "(ptr, ptr) -> ()" = "va_copy";
    /// LLVM's text has an instruction for it.
    VaArg: "(ptr) -> (T)" = "va_arg";
    Frameaddress [TIED_TO_FRAME]: "(i32) -> (ptr)" = "frameaddress";
    Returnaddress [TIED_TO_FRAME]: "(i32) -> (ptr)" = "returnaddress";
    AddressOfReturnaddress [TIED_TO_FRAME]: "() -> (ptr)" = "addressofreturnaddress";
    DwarfCfa [TIED_TO_FRAME]: "(i32) -> (ptr)" = "eh.dwarf.cfa";
    UnwindInit [TIED_TO_FRAME]: "() -> ()" = "eh.unwind.init";
    Setjmp [TIED_TO_FRAME]: "(ptr) -> (i32)" = "eh.sjlj.setjmp";
    Longjmp [TIED_TO_FRAME]: "(ptr) -> ()" = "eh.sjlj.longjmp";
    Stackaddress = "stackaddress";  DynamicAreaOffset = "get.dynamic.area.offset";
    ThreadPointer: "() -> (ptr)" = "thread.pointer";
    ReadCycleCounter: "() -> (i64)" = "readcyclecounter";
    Prefetch: "(ptr, i32, i32, i32) -> ()" = "prefetch";
    ClearCache: "(ptr, ptr) -> ()" = "clear_cache";
    GetRounding = "get.rounding" | "flt.rounds";  SetRounding = "set.rounding";
    GetFpenv = "get.fpenv";  SetFpenv = "set.fpenv";  ResetFpenv = "reset.fpenv";
    GetFpmode = "get.fpmode";  SetFpmode = "set.fpmode";  ResetFpmode = "reset.fpmode";
    StaticOffset: "(ptr) -> (ptr)" = "preserve.static.offset";
    /// The reader appends the member's offset to the arguments of these three.
    StructAccessIndex: "(ptr, i32, i32, i64) -> (ptr)" = "preserve.struct.access.index";
    ArrayAccessIndex: "(ptr, i32, i32, i64) -> (ptr)" = "preserve.array.access.index";
    UnionAccessIndex: "(ptr, i32, i64) -> (ptr)" = "preserve.union.access.index";
}

impl Intrinsic {
    /// Each name, without `llvm.`, as its prefix and the rest.
    pub fn all() -> impl Iterator<Item = (&'static str, &'static str, Intrinsic)> {
        TABLE.iter().flat_map(|&(prefix, names)| names.iter().map(move |&(name, intrinsic)| (prefix, name, intrinsic)))
    }

    /// The intrinsic that has this whole name. As in LLVM, the longest known name that it goes on from is taken.
    pub fn named(name: &str) -> Intrinsic {
        let look_up = |short: &str| {
            let fits = |&(prefix, name, _): &_| short.strip_prefix(prefix).is_some_and(|rest| goes_on_from(rest, name));
            Intrinsic::all().filter(fits).max_by_key(|(prefix, name, _)| prefix.len() + name.len()).map(|row| row.2)
        };
        let Some(short) = name.strip_prefix("llvm.") else { return Intrinsic::Other };
        // The `vector` intrinsics were once experimental.
        let renamed = short.strip_prefix("experimental.").filter(|rest| rest.starts_with("vector."));
        look_up(short).or_else(|| look_up(renamed?)).unwrap_or(Intrinsic::Other)
    }

    /// The operation that does just what it does, and the number of its operands.
    pub fn operation(self) -> Option<(Op, usize)> {
        match self {
            Intrinsic::Operation(op, operands) => Some((op, operands)),
            Intrinsic::Nearbyint => Some((Op::Rint, 1)),
            _ => None,
        }
    }

    /// The intrinsic that LLVM's text writes an operation with, if one has only that to say.
    pub fn of_op(op: Op) -> Option<Intrinsic> {
        let is_it = |found: &_| matches!(*found, I::Operation(own, _) | I::WithOverflow(own, _) if own == op);
        Intrinsic::all().map(|(.., intrinsic)| intrinsic).find(is_it)
    }

    /// Its name without `llvm.`, and without any types.
    pub fn stem(self) -> String {
        let (prefix, name, _) = Intrinsic::all().find(|row| row.2 == self).expect("only `Other` has no name");
        format!("{prefix}{name}")
    }
}

/// Whether `name` is `stem`, perhaps with more words after it, as an intrinsic's name ends in the types it is used at.
pub(crate) fn goes_on_from(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A type as it is written at the end of an intrinsic's name.
pub(crate) fn mangled(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    match ty.address_space() {
        Some(space) => format!("{lanes}p{space}"),
        None if ty.lane() == Type::BF16 => format!("{lanes}bf16"),
        None => format!("{lanes}{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.lane_bits()),
    }
}

/// Holds a call against a prototype such as `(i32, T) -> (T)`. There `ptr` is a pointer in any address space, and `T`
/// any type, which is the same wherever it stands.
pub(crate) fn check_prototype(name: &str, prototype: &str, signature: &Signature) -> Result<()> {
    let (params, results) = prototype.split_once(" -> ").expect("a prototype has an arrow");
    let mut variable = None;
    let mut fits = |pattern: &str, ty: Type| match pattern {
        "T" => ty.bits() > 0 && *variable.get_or_insert(ty) == ty,
        "ptr" => ty.is_pointer() && !ty.is_vector(),
        _ => pattern[1..].parse().is_ok_and(|bits| ty == Type::int(bits)),
    };
    let right = [(results, &signature.results), (params, &signature.params)].iter().all(|(patterns, given)| {
        let patterns = patterns.trim_matches(['(', ')']).split_terminator(", ");
        patterns.clone().count() == given.len() && patterns.zip(*given).all(|(pattern, given)| fits(pattern, given.ty))
    });
    if right { Ok(()) } else { Err(Error::invalid(format!("`{name}` takes {params} and gives {results}"))) }
}
