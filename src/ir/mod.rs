//! The SSA form that every stage up to selection works on.

mod access;
mod attributes;
mod call;
mod cfg;
pub(crate) mod constrained;
mod cursor;
mod entity;
mod entry;
pub(crate) mod error;
pub(crate) mod eval;
mod exposure;
mod faults;
mod function;
pub(crate) mod hash;
pub(crate) mod intrinsics;
pub(crate) mod metadata;
mod module;
pub(crate) mod names;
mod op;
pub(crate) mod print;
mod ranges;
pub(crate) mod safepoint;
mod types;
pub(crate) mod verify;
pub(crate) mod vocabulary;

pub use access::{Ordering, RmwOp};
pub use call::{CallConv, Param, Signature};
pub use function::{Block, Value};
pub use module::{Linkage, Module, SymbolId, TlsModel, Visibility};
pub use types::Type;

pub(crate) use access::*;
pub(crate) use attributes::*;
pub(crate) use call::*;
pub(crate) use cfg::*;
pub(crate) use cursor::Cursor;
pub(crate) use entity::{Arena, Entity, entities};
pub(crate) use entry::EntryData;
pub(crate) use exposure::Exposure;
pub(crate) use faults::StackLimit;
pub(crate) use function::*;
pub(crate) use intrinsics::{Intrinsic, IntrinsicTraits};
pub(crate) use metadata::{MdId, Metadata};
pub(crate) use module::*;
pub(crate) use op::*;
pub(crate) use ranges::{RangeId, Ranges, StatedRange};
