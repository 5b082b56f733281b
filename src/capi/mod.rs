//! The C API. `capi/chainsel.h` is made from these files by cbindgen, so their comments are written for C.
//!
//! Each function runs its work under [`guard`], which turns an error or a panic into a value. Numbers from C are never
//! taken for Rust's enums, and every pointer is checked for null. The rest of what makes a call sound is the one
//! contract at the top of the header.

#![allow(non_camel_case_types, clippy::missing_safety_doc, unsafe_op_in_unsafe_fn)]

mod builder;
mod jit;
mod locals;
mod module;
mod operations;
mod options;

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Error, ErrorKind, Result};

/// The input is malformed, or a function was misused.
pub const CHAINSEL_ERROR_INVALID: u32 = 1;
/// The input is well-formed, but cannot be compiled for this target.
pub const CHAINSEL_ERROR_UNSUPPORTED: u32 = 2;
/// The input is past a stated limit.
pub const CHAINSEL_ERROR_LIMIT: u32 = 3;
/// The operating system refused something.
pub const CHAINSEL_ERROR_SYSTEM: u32 = 4;
/// A fault in chainsel. Free the objects that the call was given, and use them no further.
pub const CHAINSEL_ERROR_INTERNAL: u32 = 5;

/// Why something could not be done.
pub struct chainsel_error {
    error: Error,
    message: CString,
}

/// Bytes that belong to the caller. A NUL follows them, and does not count.
#[repr(C)]
pub struct chainsel_bytes {
    pub data: *mut u8,
    pub size: usize,
}

impl chainsel_error {
    fn new(error: Error) -> chainsel_error {
        let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
        chainsel_error { error, message }
    }
}

impl chainsel_bytes {
    fn new(mut bytes: Vec<u8>) -> chainsel_bytes {
        let size = bytes.len();
        bytes.push(0);
        chainsel_bytes { data: Box::into_raw(bytes.into_boxed_slice()).cast(), size }
    }
}

fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(format!("chainsel panicked: {}", message.unwrap_or("no reason given"))))
    })
}

fn guard(work: impl FnOnce() -> Result<()>) -> *mut chainsel_error {
    catch(work).err().map_or(std::ptr::null_mut(), |error| boxed(chainsel_error::new(error)))
}

fn boxed<T>(object: T) -> *mut T {
    Box::into_raw(Box::new(object))
}

unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        // There is nobody to tell of a panic here, and the object is gone either way.
        _ = catch_unwind(AssertUnwindSafe(|| drop(Box::from_raw(object))));
    }
}

fn null(what: &str) -> Error {
    Error::invalid(format!("`{what}` is null"))
}

unsafe fn shared<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    pointer.as_ref().ok_or_else(|| null(what))
}

unsafe fn unique<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut T> {
    pointer.as_mut().ok_or_else(|| null(what))
}

/// Where a result goes. It need not hold anything yet.
unsafe fn result<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut std::mem::MaybeUninit<T>> {
    unique(pointer.cast(), what)
}

unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Result<&'a str> {
    shared(pointer, what)?;
    CStr::from_ptr(pointer).to_str().map_err(|_| Error::invalid(format!("`{what}` is not UTF-8")))
}

unsafe fn list<'a, T>(pointer: *const T, count: usize, what: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null(what)),
        _ => Ok(std::slice::from_raw_parts(pointer, count)),
    }
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn chainsel_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// What is wrong. The text lasts as long as the error, and is empty for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_error_message(error: *const chainsel_error) -> *const c_char {
    error.as_ref().map_or(<&CStr>::default(), |error| &error.message).as_ptr()
}

/// One of `CHAINSEL_ERROR_*`, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_error_kind(error: *const chainsel_error) -> u32 {
    error.as_ref().map_or(0, |error| match error.error.kind() {
        ErrorKind::Invalid => CHAINSEL_ERROR_INVALID,
        ErrorKind::Unsupported => CHAINSEL_ERROR_UNSUPPORTED,
        ErrorKind::Limit => CHAINSEL_ERROR_LIMIT,
        ErrorKind::System => CHAINSEL_ERROR_SYSTEM,
        ErrorKind::Internal => CHAINSEL_ERROR_INTERNAL,
    })
}

/// The line of the IR text, from 1, or 0 if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_error_line(error: *const chainsel_error) -> u32 {
    error.as_ref().and_then(|error| error.error.line()).unwrap_or(0)
}

/// The column of the IR text, from 1, or 0 if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_error_column(error: *const chainsel_error) -> u32 {
    error.as_ref().and_then(|error| error.error.column()).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_error_free(error: *mut chainsel_error) {
    free(error);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_bytes_free(bytes: chainsel_bytes) {
    if !bytes.data.is_null() {
        drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(bytes.data, bytes.size + 1)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guard(|| panic!("on {}", "purpose"));
        // SAFETY: the error has just been made.
        unsafe {
            assert_eq!(chainsel_error_kind(error), CHAINSEL_ERROR_INTERNAL);
            assert_eq!(CStr::from_ptr(chainsel_error_message(error)).to_bytes(), b"chainsel panicked: on purpose");
            chainsel_error_free(error);
        }
    }
}
