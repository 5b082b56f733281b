//! Signatures and call sites.

use std::sync::Arc;

use super::constrained::Constrained;
use super::{Attributes, Intrinsic, MdId, ModRef, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[non_exhaustive]
/// A calling convention.
pub enum CallConv {
    /// The target's C convention.
    #[default]
    C,
    /// LLVM's `fastcc`.
    Fast,
    /// LLVM's `coldcc`.
    Cold,
    /// The callee pops its arguments, so that every tail call can be a jump.
    Tail,
    /// The callee preserves nearly all integer registers.
    PreserveMost,
    /// The callee preserves vector registers as well.
    PreserveAll,
    /// Microsoft's x64 convention.
    Win64,
    /// The callee preserves nothing but the frame pointer, and twelve integers are passed in registers. It suits the
    /// handlers of an interpreter that jump to each other. It cannot be variadic.
    PreserveNone,
}

/// How an integer narrower than a register is widened when it is passed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) enum Extension {
    #[default]
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) enum Passing {
    #[default]
    Value,
    /// The value is a pointer, and the callee gets its own copy of the bytes behind it.
    ByVal { size: u32, align_log2: u8 },
    /// The value points at where the result goes.
    StructRet,
    /// The static chain of a nested function.
    Nest,
    /// The first of `pieces` values that the legalizer made of one integer, least significant first.
    /// `is_int128` says that it was an `i128` outside any aggregate.
    Split { pieces: u16, is_int128: bool },
    /// A scalar that lay at this offset in an aggregate. The reader says so only where a convention may care: of an
    /// `i128` argument, and of a result that does not lie where a flat struct would have it.
    Member { offset: u32 },
    /// The first of the `length` scalars of an array, which some conventions keep together, at this alignment if on
    /// the stack.
    Array { length: u16, align_log2: u8 },
}

bitflags::bitflags! {
    /// What is promised of a pointer parameter, and of all pointers that are derived from it.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub(crate) struct PointerFacts: u8 {
        /// The function leaves no copy behind through which memory can be accessed, and returns none.
        const NO_CAPTURE = 1;
        /// Nothing depends on the address, save on whether it is null.
        const ANY_ADDRESS = 2;
        const NO_READ = 4;
        const NO_WRITE = 8;
        /// The caller does not look at the memory once the function has unwound, or returned.
        const DEAD_ON_UNWIND = 16;
        const DEAD_ON_RETURN = 32;
        /// This one speaks of the pointer alone, and may be said of a result too.
        const NOT_NULL = 64;
    }
}

/// A parameter or a result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Param {
    pub(crate) ty: Type,
    pub(crate) extension: Extension,
    pub(crate) passing: Passing,
    pub(crate) noalias: bool,
    /// The alignment of what a pointer points at.
    pub(crate) align_log2: u8,
    pub(crate) facts: PointerFacts,
    /// So many bytes can be read there for as long as the function runs. Only a definition has use for it.
    pub(crate) dereferenceable: u32,
}

/// The reader looks up the signature of every call, so this takes only what mostly tells two apart.
impl std::hash::Hash for Param {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let size = self.readable_bytes();
        self.ty.hash(state);
        state.write_u64(u64::from(size) << 16 | u64::from(self.align_log2) << 8 | u64::from(self.facts.bits()));
    }
}

impl Param {
    /// A plain value. If it is narrower than a register, the rest of that holds anything.
    pub const fn new(ty: Type) -> Param {
        Param {
            ty,
            extension: Extension::None,
            passing: Passing::Value,
            noalias: false,
            align_log2: 0,
            facts: PointerFacts::empty(),
            dereferenceable: 0,
        }
    }

    /// An integer that is widened with its sign, as C's `short` is.
    pub const fn signed(ty: Type) -> Param {
        Param { extension: Extension::Sign, ..Param::new(ty) }
    }

    /// An integer that is widened with zeros, as C's `bool` is.
    pub const fn unsigned(ty: Type) -> Param {
        Param { extension: Extension::Zero, ..Param::new(ty) }
    }

    /// A pointer to memory that the function reaches in no other way, as with C's `restrict`.
    pub const fn no_alias() -> Param {
        Param { noalias: true, ..Param::new(Type::PTR) }
    }

    /// A pointer to bytes of which the callee gets its own copy. The alignment is the lowest set bit of `align`.
    pub const fn by_value(size: u32, align: u32) -> Param {
        Param { passing: Passing::ByVal { size, align_log2: align.trailing_zeros() as u8 }, ..Param::new(Type::PTR) }
    }

    /// A pointer to where the result goes. It is the first parameter.
    pub const fn struct_return() -> Param {
        Param { passing: Passing::StructRet, ..Param::new(Type::PTR) }
    }

    /// How many bytes the function can read through it, wherever it likes.
    pub(crate) fn readable_bytes(&self) -> u32 {
        if let Passing::ByVal { size, .. } = self.passing { size } else { self.dereferenceable }
    }

    /// Its alignment as the member of a struct.
    pub(crate) fn natural_align(&self) -> u64 {
        let size = u64::from(self.ty.bytes()).next_power_of_two();
        if self.ty.is_vector() { size } else { size.min(16) }
    }

    /// Its offset in a struct whose earlier members end at `end`, which moves past it.
    pub(crate) fn place_after(&self, end: &mut u64) -> u64 {
        let offset = match self.passing {
            Passing::Member { offset } => offset.into(),
            _ => end.next_multiple_of(self.natural_align()),
        };
        *end = offset + u64::from(self.ty.bytes()).next_multiple_of(self.natural_align());
        offset
    }
}

/// What a function takes and gives, in scalars and vectors. For C's structs, see [`CSignature`](crate::builder::CSignature).
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Signature {
    pub(crate) conv: CallConv,
    /// At a call site, these cover every argument, the variadic ones included.
    pub(crate) params: Vec<Param>,
    pub(crate) results: Vec<Param>,
    /// For a variadic function, the number of parameters before the `...`.
    pub(crate) fixed_params: Option<u32>,
}

impl Signature {
    /// Plain parameters and results, in the C convention.
    pub fn new(params: &[Type], results: &[Type]) -> Signature {
        let [params, results] = [params, results].map(|types| types.iter().map(|&ty| Param::new(ty)).collect());
        Signature { params, results, ..Signature::default() }
    }

    /// Adds a parameter at the end.
    #[must_use]
    pub fn param(mut self, param: Param) -> Signature {
        self.params.push(param);
        Signature { fixed_params: self.fixed_params.map(|fixed| fixed + 1), ..self }
    }

    /// Adds a result at the end.
    #[must_use]
    pub fn result(mut self, result: Param) -> Signature {
        self.results.push(result);
        self
    }

    /// The parameters end in `...`.
    #[must_use]
    pub fn variadic(self) -> Signature {
        Signature { fixed_params: Some(self.params.len() as u32), ..self }
    }

    /// Uses another calling convention.
    #[must_use]
    pub fn convention(self, conv: CallConv) -> Signature {
        Signature { conv, ..self }
    }

    /// Where each result lies if they are returned in memory.
    pub(crate) fn result_offsets(&self) -> impl Iterator<Item = u64> {
        self.results.iter().scan(0, |end, result| Some(result.place_after(end)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) enum Tail {
    #[default]
    No,
    /// The callee touches none of the caller's slots.
    May,
    Must,
}

#[derive(Clone, Debug)]
pub(crate) enum Callee {
    /// The last operand is the function's address.
    Pointer,
    /// An intrinsic that has no `Op` of its own, with its whole name: `llvm.sin.f64`.
    Intrinsic(Intrinsic, Arc<str>),
    Asm(Arc<InlineAsm>),
}

impl Callee {
    /// An intrinsic whose name ends in `types`, dots included.
    pub fn intrinsic(intrinsic: Intrinsic, types: &str) -> Callee {
        Callee::Intrinsic(intrinsic, format!("llvm.{}{types}", intrinsic.stem()).into())
    }
}

/// Inline assembly, with LLVM's template and constraint syntax.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct InlineAsm {
    pub template: String,
    pub constraints: String,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_syntax: bool,
}

/// A call site. Its operands are one for each of the signature's parameters, then those of each bundle, then the
/// callee if that is a pointer. The call has no value of its own: see `Op::Result`.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub callee: Callee,
    pub signature: Arc<Signature>,
    pub attributes: Attributes,
    pub tail: Tail,
    pub details: Option<Box<CallDetails>>,
    /// It may reach memory that objects of several types have come to share, so its callee's type-based tags do not
    /// hold in the caller.
    pub mixes_types: bool,
}

impl Call {
    pub fn new(callee: Callee, signature: Arc<Signature>) -> Call {
        Call { callee, signature, attributes: Attributes::empty(), tail: Tail::No, details: None, mixes_types: false }
    }

    pub fn intrinsic(&self) -> Option<Intrinsic> {
        if let Callee::Intrinsic(intrinsic, _) = self.callee { Some(intrinsic) } else { None }
    }

    /// Whether the callee sees nothing but its arguments, so that its promises about them tell the whole story.
    pub fn is_ordinary(&self) -> bool {
        matches!(self.callee, Callee::Pointer) && self.details.is_none()
    }

    /// What the call may do to the memory that an operand leads to, through that operand.
    pub fn use_of_operand(&self, index: usize) -> ModRef {
        match self.signature.params.get(index) {
            _ if !self.is_ordinary() => ModRef::all(),
            // The copy is made whatever the callee does with it.
            Some(Param { passing: Passing::ByVal { .. }, .. }) | None => ModRef::READ,
            Some(param) => {
                let mut ruled_out = ModRef::empty();
                ruled_out.set(ModRef::READ, param.facts.contains(PointerFacts::NO_READ));
                ruled_out.set(ModRef::WRITE, param.facts.contains(PointerFacts::NO_WRITE));
                self.attributes.memory_effects().arguments - ruled_out
            }
        }
    }

    /// Whether the call keeps this promise, `NO_CAPTURE` or `ANY_ADDRESS`, for an operand.
    pub fn spares_operand(&self, index: usize, promise: PointerFacts) -> bool {
        let spares = |param: &Param| param.facts.contains(promise) || matches!(param.passing, Passing::ByVal { .. });
        self.is_ordinary() && self.signature.params.get(index).is_some_and(spares)
    }

    pub fn constrained(&self) -> Option<Constrained> {
        if let Some(Intrinsic::Constrained(&kind)) = self.intrinsic() { Some(kind) } else { None }
    }
}

/// What few calls have.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallDetails {
    /// Each operand bundle, with the number of its operands.
    pub bundles: Vec<(Bundle, u32)>,
    pub statepoint_id: Option<u64>,
    /// If not zero, this many bytes of no-ops stand in place of the call.
    pub patch_bytes: u32,
    /// The `!llvm.preserve.access.index` type.
    pub debug_type: Option<MdId>,
    /// For inline assembly, the number of each parameter that points at a memory operand, and that operand's size.
    pub pointee_sizes: Vec<(u32, u64)>,
    /// The comparison that a constrained `fcmp` or `fcmps` makes.
    pub predicate: Option<super::Op>,
    /// The type of the function that a `gc.statepoint` calls.
    pub wrapped: Option<Arc<Signature>>,
    /// Whether the call has a stack map record; it is then never a tail call.
    pub safepoint: Option<Arc<super::safepoint::Safepoint>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Bundle {
    Deopt,
    GcTransition,
    GcLive,
}
