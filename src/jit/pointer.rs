//! The Rust types that a compiled function can be called as.

use std::ptr::NonNull;

use crate::builder::c::Route;
use crate::builder::{CSignature, CType};
use crate::c_calls;
use crate::ir::{CallConv, Module, Param, Passing, Signature, Type};
use crate::{Error, Result};

mod sealed {
    use crate::Result;
    use crate::builder::{CSignature, CType};

    pub trait Passed {
        /// `None` for `()`.
        fn passed_as() -> Result<Option<CType>>;
    }

    /// A pointer that is never null, so that an `Option` of it is a pointer too.
    pub trait NeverNull {}

    pub trait Pointer: Copy {
        fn signature() -> Result<CSignature>;
    }
}

/// An `unsafe extern "C" fn` or `unsafe extern "C-unwind" fn` of up to twelve parameters.
///
/// The parameters and the result may be integers, floats, `bool`, raw pointers, any [`CStruct`], and [`NonNull`] or a
/// pointer to a C function, alone or in an `Option`.
pub trait FunctionPointer: sealed::Pointer {}

impl<F: sealed::Pointer> FunctionPointer for F {}

/// A `#[repr(C)]` struct or union that a [`FunctionPointer`] can take or give by value.
///
/// [`Jit::function`](super::Jit::function) holds the description against the type's size and alignment, and against the
/// way that the function passes it. The order and the types of the fields are taken on trust.
pub trait CStruct: Copy {
    /// The same type in C.
    fn c_type() -> Result<CType>;
}

impl<T: CStruct> sealed::Passed for T {
    fn passed_as() -> Result<Option<CType>> {
        let ty = T::c_type()?;
        if (ty.size(), ty.align()) != (size_of::<T>() as u64, align_of::<T>() as u64) {
            let name = std::any::type_name::<T>();
            return Err(Error::invalid(format!("`{name}` has another size or alignment than its `CType`")));
        }
        Ok(Some(ty))
    }
}

/// Each line is the generic parameters in brackets, a Rust type, and what C calls it.
macro_rules! passed {
    ($([$($generics:tt)*] $rust:ty => $c:expr;)*) => {$(
        impl<$($generics)*> sealed::Passed for $rust {
            fn passed_as() -> Result<Option<CType>> {
                Ok($c.into())
            }
        }
    )*};
}

passed! {
    [] () => None;
    [] bool => CType::BOOL;
    [] i8 => CType::I8;
    [] u8 => CType::U8;
    [] i16 => CType::I16;
    [] u16 => CType::U16;
    [] i32 => CType::I32;
    [] u32 => CType::I32;
    [] i64 => CType::I64;
    [] u64 => CType::I64;
    [] isize => CType::I64;
    [] usize => CType::I64;
    [] i128 => CType::I128;
    [] u128 => CType::I128;
    [] f32 => CType::FLOAT;
    [] f64 => CType::DOUBLE;
    [T] *const T => CType::POINTER;
    [T] *mut T => CType::POINTER;
    [T] NonNull<T> => CType::POINTER;
    [T: sealed::NeverNull] Option<T> => CType::POINTER;
}

impl<T> sealed::NeverNull for NonNull<T> {}

macro_rules! pointers {
    (@callback $pointer:ty, $($param:ident)*) => {
        passed! { [R, $($param),*] $pointer => CType::POINTER; }
        impl<R, $($param),*> sealed::NeverNull for $pointer {}
    };
    ($abi:literal: $($param:ident)*) => {
        pointers!(@callback extern $abi fn($($param),*) -> R, $($param)*);
        pointers!(@callback unsafe extern $abi fn($($param),*) -> R, $($param)*);
        impl<R: sealed::Passed, $($param: sealed::Passed),*> sealed::Pointer for unsafe extern $abi fn($($param),*) -> R {
            fn signature() -> Result<CSignature> {
                c_signature(&[$($param::passed_as()?),*], R::passed_as()?)
            }
        }
    };
    ($($first:ident $($rest:ident)*)?) => {
        pointers!("C": $($first $($rest)*)?);
        pointers!("C-unwind": $($first $($rest)*)?);
        $(pointers!($($rest)*);)?
    };
}

pointers!(A B C D E F G H I J K L);

fn c_signature(params: &[Option<CType>], result: Option<CType>) -> Result<CSignature> {
    let params: Option<Vec<_>> = params.iter().cloned().collect();
    Ok(CSignature::new(&params.ok_or_else(|| Error::invalid("`()` cannot be a parameter"))?, result))
}

/// Whether a function of this signature can be called as one of the C signature.
pub(super) fn fits(signature: &Signature, c: &CSignature) -> Result<bool> {
    let (routes, lowered) = c_calls::lower(&Module::default(), c)?;
    let is_piece = |route: &Route| match route {
        Route::Pieces(types) => vec![true; types.len()],
        Route::Scalar(_) | Route::Memory | Route::Reference => vec![false],
    };
    let hidden = routes.result.iter().filter(|route| matches!(route, Route::Memory));
    let same = |actual: &[Param], expected: &[Param], is_piece: Vec<bool>| {
        actual.len() == expected.len()
            && actual.iter().zip(expected).zip(is_piece).all(|((a, b), piece)| alike(a, b, piece))
    };
    Ok(signature.conv == CallConv::C
        && signature.fixed_params.is_none()
        && same(&signature.params, &lowered.params, hidden.chain(&routes.params).flat_map(is_piece).collect())
        && same(&signature.results, &lowered.results, routes.result.iter().flat_map(is_piece).collect()))
}

/// A pointer and a 64-bit integer are passed alike. Front ends give a piece of a struct any type that takes its register.
fn alike(a: &Param, b: &Param, is_piece: bool) -> bool {
    let as_passed = |param: &Param| match (param.passing, param.ty) {
        (Passing::ByVal { size, align_log2 }, ty) => (Passing::ByVal { size, align_log2: align_log2.max(3) }, ty),
        (Passing::Nest, ty) => (Passing::Nest, ty),
        (_, ty) if is_piece && ty.bits() <= 64 && (ty.is_float() || ty.is_vector()) => (Passing::Value, Type::F64),
        (_, ty) if is_piece && ty.bits() <= 64 => (Passing::Value, Type::I64),
        (_, ty) if is_piece && ty.is_vector() => (Passing::Value, Type::I8.by(ty.bytes())),
        (_, ty) => (Passing::Value, if ty.is_pointer() { ty.as_int() } else { ty }),
    };
    as_passed(a) == as_passed(b)
}
