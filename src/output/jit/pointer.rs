//! The Rust types that a compiled function can be called as.

use crate::ir::{CallConv, Passing, Signature, Type};

mod sealed {
    use crate::ir::Type;

    pub trait Scalar {
        const TYPE: Type;
    }

    pub trait Pointer: Copy {
        const PARAMS: &[Type];
        const RESULT: Type;
    }
}

/// An `unsafe extern "C" fn` or `unsafe extern "C-unwind" fn` of up to twelve parameters.
///
/// The parameters and the result may be integers, floats, `bool` and raw pointers.
pub trait FunctionPointer: sealed::Pointer {}

impl<F: sealed::Pointer> FunctionPointer for F {}

macro_rules! scalars {
    ($($ty:ident: $($rust:ty),*;)*) => {$($(
        impl sealed::Scalar for $rust {
            const TYPE: Type = Type::$ty;
        }
    )*)*};
}

scalars! {
    VOID: ();
    I1: bool;
    I8: i8, u8;
    I16: i16, u16;
    I32: i32, u32;
    I64: i64, u64, isize, usize;
    I128: i128, u128;
    F32: f32;
    F64: f64;
}

impl<T> sealed::Scalar for *const T {
    const TYPE: Type = Type::PTR;
}

impl<T> sealed::Scalar for *mut T {
    const TYPE: Type = Type::PTR;
}

macro_rules! pointers {
    ($abi:literal: $($param:ident)*) => {
        impl<R: sealed::Scalar, $($param: sealed::Scalar),*> sealed::Pointer for unsafe extern $abi fn($($param),*) -> R {
            const PARAMS: &[Type] = &[$($param::TYPE),*];
            const RESULT: Type = R::TYPE;
        }
    };
    ($($first:ident $($rest:ident)*)?) => {
        pointers!("C": $($first $($rest)*)?);
        pointers!("C-unwind": $($first $($rest)*)?);
        $(pointers!($($rest)*);)?
    };
}

pointers!(A B C D E F G H I J K L);

/// Whether a function of this signature can be called as an `F`. A pointer and a 64-bit integer are passed alike.
pub(super) fn fits<F: FunctionPointer>(signature: &Signature) -> bool {
    let as_passed = |ty: Type| if ty.is_pointer() { ty.as_int() } else { ty };
    let same = |params: &[crate::ir::Param], types: &[Type]| {
        params.iter().map(|param| as_passed(param.ty)).eq(types.iter().map(|&ty| as_passed(ty)))
    };
    signature.conv == CallConv::C
        && signature.fixed_params.is_none()
        && signature.params.iter().all(|param| matches!(param.passing, Passing::Value | Passing::StructRet))
        && same(&signature.params, F::PARAMS)
        && same(&signature.results, Some(F::RESULT).filter(|&ty| ty != Type::VOID).as_slice())
}
