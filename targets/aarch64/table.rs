//! The instruction and pattern tables, as `build/` compiles them from `tables/`.

use super::form::{Form, Hole, Kind};
use crate::ir::Type;
use crate::machine::{
    Class, ConditionCode, Field, OperandSpec, Place, Reg, RegSet, Role, Row, SHARED_ROWS, Step, Traits,
};
use crate::select::{Action, Cpus, Formula, Input, NAMELESS, Parts, Pattern, Shape, Span, Tables, math};
use crate::target::Features;

include!(concat!(env!("OUT_DIR"), "/aarch64_table.rs"));

pub(crate) static TABLES: Tables =
    Tables { rows: ROWS, codes: CODES, patterns: PATTERNS, conditions: CONDITIONS, parts: PARTS };

/// Register 31 is one or the other, as the field that holds it says.
pub(super) const SP: Reg = reg::X31;
pub(super) const ZERO: Reg = reg::X31;
/// Never allocated, so that a far offset or a symbol's page always has a register.
pub(super) const SCRATCH: Reg = reg::X16;
pub(super) const FP: Reg = reg::X29;
pub(super) const LR: Reg = reg::X30;
