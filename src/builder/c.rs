//! The signatures of C functions, and what a target says of how their parameters travel. `c_calls` acts on that.

use super::Builder;
use super::c_type::CType;
use crate::Result;
use crate::ir::{Param, Passing, Type, Value};

/// The type of a C function.
#[derive(Clone, Debug)]
#[must_use]
pub struct CSignature {
    pub(crate) params: Vec<CType>,
    pub(crate) result: Option<CType>,
    pub(crate) fixed_params: Option<usize>,
    pub(crate) avx: bool,
}

impl CSignature {
    /// A function of these parameters. The result `None` is `void`.
    pub fn new(params: &[CType], result: Option<CType>) -> CSignature {
        CSignature { params: params.to_vec(), result, fixed_params: None, avx: false }
    }

    /// The parameters end in `...`. For a call, `extra` gives the types that are passed there.
    pub fn variadic(mut self, extra: &[CType]) -> CSignature {
        self.params.truncate(*self.fixed_params.get_or_insert(self.params.len()));
        self.params.extend_from_slice(extra);
        self
    }

    /// The other side was compiled with AVX, and so passes vectors of 32 bytes in registers. A function that then passes
    /// one needs a CPU with AVX.
    pub fn avx(self) -> CSignature {
        CSignature { avx: true, ..self }
    }

    pub(crate) fn is_extra(&self, index: usize) -> bool {
        self.fixed_params.is_some_and(|fixed| index >= fixed)
    }
}

/// How one parameter or result travels.
pub(crate) enum Route {
    Scalar(Param),
    /// In registers of these types, each holding the next bytes that it has room for, or all that is left.
    Pieces(Vec<Type>),
    /// A parameter as a copy on the stack, and a result through a pointer that the caller passes first.
    Memory,
    /// A parameter by the address of a copy that the caller makes.
    #[cfg_attr(not(feature = "aarch64"), expect(dead_code))]
    Reference,
}

pub(crate) struct Routes {
    pub params: Vec<Route>,
    pub result: Option<Route>,
    /// The CPU feature without which a register of them does not exist.
    pub feature: Option<&'static str>,
}

/// What a target knows of C.
pub(crate) trait CAbi {
    fn routes(&self, signature: &CSignature) -> Result<Routes>;

    /// What the first piece of a parameter says of them all.
    fn first_piece(&self, _ty: &CType, _pieces: &[Type]) -> Passing {
        Passing::Value
    }

    /// The size and alignment of a `va_list`.
    fn list_layout(&self) -> (u64, u64);

    /// Takes a struct, a vector, or an integer of two registers, from a `va_list`, and gives the address of its bytes.
    fn next_struct(&self, builder: &mut Builder, list: Value, ty: &CType) -> Value;
}
